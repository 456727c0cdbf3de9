"""Values in the syntax of JSON or Python, with or without syntax errors."""
