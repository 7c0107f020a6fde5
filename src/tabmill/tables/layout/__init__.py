"""Where the names and the data are in a file or sheet, and which rows and columns are no data."""
