"""Random choices of rows, the same on every run."""

import numpy as np


def sample_rows(height: int, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Up to `most` positions, in order."""
    if height <= most:
        return np.arange(height)
    return np.sort((rng or np.random.default_rng(0)).choice(height, most, replace=False))
