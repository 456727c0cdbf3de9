"""Real files as argument values, written as calls and parsed back. Run `make round-trips`."""
