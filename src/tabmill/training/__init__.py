"""The main job: from a table and options to a model with its summary."""
