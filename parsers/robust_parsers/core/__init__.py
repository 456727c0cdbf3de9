"""Text in, events out. Nothing here imports vLLM or does I/O."""
