"""Facts about a table or a model, and their terminal and HTML views."""
