"""The model tree, the scorer, contributions and the file format."""
