"""The model tree, input checks, contributions and the file format."""
