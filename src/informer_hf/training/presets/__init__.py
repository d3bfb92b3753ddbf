"""Named recipes that take the place of the default fit."""
