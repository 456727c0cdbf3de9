"""The `robust-parsers` command. `main` holds the options, and each command has its own module."""
