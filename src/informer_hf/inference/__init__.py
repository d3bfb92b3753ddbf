"""From a model and series to dated forecasts and sample paths."""
