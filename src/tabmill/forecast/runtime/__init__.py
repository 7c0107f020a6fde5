"""Histories, lags and calendars when scoring."""
