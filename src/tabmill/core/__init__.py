"""What every package shares: errors, tasks, records, and the cores, memory and time at hand."""
