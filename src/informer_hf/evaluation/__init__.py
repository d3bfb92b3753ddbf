"""Forecasts over windows, metrics, baselines, backtests, diagnostics and plots."""
