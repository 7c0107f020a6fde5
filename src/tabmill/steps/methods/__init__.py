"""The numerical methods behind the steps."""
