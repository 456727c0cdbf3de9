"""Building a call, judging it, and emitting the events."""
