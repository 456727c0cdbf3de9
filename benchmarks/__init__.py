"""Benchmarks of accuracy, speed and scaling. Run `python -m benchmarks --help`."""
