"""Where a curve of diminishing returns bends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Numbers = Sequence[float] | np.ndarray


def elbow(x: Numbers, y: Numbers) -> int:
    """The position of the point farthest below the line that joins a falling curve's ends."""
    along, height = np.asarray(x, np.float64), np.asarray(y, np.float64)
    below = np.interp(along, along[[0, -1]], height[[0, -1]]) - height
    if below.max() > 0:
        return int(below.argmax())
    return int(height.argmin())


def curve(name: str, x: Numbers, y: Numbers, chosen: int) -> dict[str, Any]:
    """A piece for `Learned.curves`, in which the point at position `chosen` is marked."""
    return {
        "curve": name,
        "x": np.asarray(x, np.float64),
        "y": np.asarray(y, np.float64),
        "chosen": np.arange(len(x)) == chosen,
    }
