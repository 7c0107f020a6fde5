"""Forecasts: one model across entities, judged by a rolling backtest."""
