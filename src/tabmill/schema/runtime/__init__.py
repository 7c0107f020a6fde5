"""Reads cells as training decided: the half that scoring needs."""
