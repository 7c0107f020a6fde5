"""What each column is and how to read it, and the record of repairs."""
