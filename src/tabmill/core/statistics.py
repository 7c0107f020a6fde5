"""Statistics that several features share."""

import numpy as np


def quantile_edges(ordered: np.ndarray, bins: int, *, tops: bool = False) -> np.ndarray:
    """The distinct values that cut sorted values into at most `bins` runs of equal length.

    Each edge is the first value of the run above it or, with `tops`, the last of the run below.
    """
    starts = np.arange(1, bins) * len(ordered) // bins
    return np.unique(ordered[np.maximum(starts - 1, 0) if tops else starts])
