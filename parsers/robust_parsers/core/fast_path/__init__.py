"""Read the most frequent complete outputs in one step, since starting the scanner costs more.

The patterns derive from the format's declaration. Each function gives the scanner's own result, to
the character, or declines.
"""
