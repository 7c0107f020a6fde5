"""How numbers, dates and levels are written in cells."""
