"""Leaks, identifiers, repeats and drift."""
