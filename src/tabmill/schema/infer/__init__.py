"""Decides from its cells what a column holds and how it is written."""
