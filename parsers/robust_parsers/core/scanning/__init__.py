"""The text around calls: Markdown, reasoning, and the wrappers before and after each call."""
