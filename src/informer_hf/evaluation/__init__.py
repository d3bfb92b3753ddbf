"""Backtests, baselines, metrics, diagnosis and plots."""
