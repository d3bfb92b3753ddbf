"""The pretrained model's view of a window: closed-form drafts, and a network that mixes them.

Rows here run from the newest step to the oldest, so a column's index is its age, and padding changes nothing.
"""
