"""Model families, each with its defaults and search space."""
