"""What each column is, how to read it, and the record of repairs."""
