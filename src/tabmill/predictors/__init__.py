"""Fitted models as plain data. Importing this package registers every form."""
