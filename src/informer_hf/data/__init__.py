"""From a table to series, and from series to windows."""
