"""Joins and aggregates when scoring."""
