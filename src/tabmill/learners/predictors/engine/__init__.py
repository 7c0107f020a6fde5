"""Scores and explains trees a block of rows at a time, in loops that Numba compiles."""
