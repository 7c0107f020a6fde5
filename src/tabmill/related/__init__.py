"""Decides how a related table belongs to the main one, and which features it gives."""
