"""A Forecaster on disk and on the Hub."""
