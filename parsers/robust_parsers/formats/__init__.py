"""Formats as data: the declaration types, the registry, and one module for each model family."""
