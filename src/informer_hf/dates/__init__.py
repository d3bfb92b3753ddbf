"""A table's time: its spellings, order, parts and zone."""
