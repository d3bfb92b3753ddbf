"""From rows to whole periods: repeats, events and readings, and partly filled periods."""
