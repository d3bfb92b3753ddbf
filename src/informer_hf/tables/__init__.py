"""A table with what is known about it, and its columns by name."""
