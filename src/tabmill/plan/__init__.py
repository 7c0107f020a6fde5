"""Ops, and running them on a batch or on one record."""
