"""Files, databases and frames, in and out. Nothing here knows of models."""
