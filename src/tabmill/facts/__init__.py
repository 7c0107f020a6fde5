"""The types of what is saved and shown. What users get as a dict is a `TypedDict`."""
