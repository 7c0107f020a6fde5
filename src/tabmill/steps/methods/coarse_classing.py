"""Joins a run of fine bins into a few coarse ones, whose risk is monotone or turns once."""

import numpy as np

PRICE_OF_A_BIN, PRICE_OF_A_TURN, PRICE_OF_A_COLUMN = 1.0, 4.5, 1.0
"""The gains in log-likelihood that each must bring."""

HALF_A_ROW = 0.5
"""What a class without rows in a bin counts for, which keeps its evidence finite."""


def log_odds_of(events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(events, HALF_A_ROW) / np.maximum(totals - events, HALF_A_ROW))


def coarse_cuts(
    events: np.ndarray,
    totals: np.ndarray,
    least: float,
    most_bins: int,
    direction: int = 0,
    price: float = PRICE_OF_A_BIN,
) -> list[int]:
    """The fine bins at which the likeliest coarse ones start, but for the first.

    Each has a total of at least `least`. With a `direction`, the events' share may only rise (1)
    or fall (-1).
    """
    running = [np.append(0, own.cumsum()) for own in (events, totals)]
    inside, sizes = (own - own[:, None] for own in running)
    odds = log_odds_of(inside, sizes)
    likelihoods = np.where(sizes >= least, inside * odds - sizes * np.logaddexp(0, odds), -np.inf)
    signs = np.array([direction] if direction else [1, -1])
    turn = np.inf if direction else PRICE_OF_A_TURN
    cuts = _best_cuts(likelihoods - price, signs[:, None, None] * odds, turn)
    while len(cuts) >= most_bins:
        price *= max(1.5, (len(cuts) / most_bins) ** 4)
        cuts = _best_cuts(likelihoods - price, signs[:, None, None] * odds, turn + price)
    bounds = [0, *cuts, len(totals)]
    gain = likelihoods[bounds[:-1], bounds[1:]].sum() - likelihoods[0, -1] if cuts else 0
    return cuts if gain > PRICE_OF_A_COLUMN + len(cuts) else []


def _best_cuts(gains: np.ndarray, heights: np.ndarray, turn: float) -> list[int]:
    """Dynamic programming over the last bin's start and end, for heights that rise and then fall.

    `heights` has a table for each way of reading "rise". Phase 1 is after the turn.
    """
    count = len(gains)
    best = np.full((len(heights), 2, count, count), -np.inf)
    best[:, 0, 0] = gains[0]
    before = np.zeros(best.shape, np.intp)
    for start in range(1, count - 1):
        steps = heights[:, None, start] - heights[:, :, start, None]
        earlier = (best[:, :, :, start] - np.array([[[0], [0]], [[turn], [0]]])[:, None])[..., None]
        rising = np.where(steps > 0, earlier[0, :, 0], -np.inf)
        falling = np.where(steps[:, None] < 0, earlier[1], -np.inf).reshape(len(steps), -1, count)
        for phase, options in enumerate((rising, falling)):
            before[:, phase, start] = options.argmax(axis=1)
            best[:, phase, start] = options.max(axis=1) + gains[start]
    sign, phase, start = map(int, np.unravel_index(best[..., -1].argmax(), best.shape[:-1]))
    cuts, end = [], count - 1
    while start:
        cuts.append(start)
        (phase, start), end = divmod(int(before[sign, phase, start, end]), count), start
    return cuts[::-1]


def round_between(below: float, above: float) -> float:
    """The number with the fewest digits that exceeds `below` and is at most `above`."""
    if below < 0 <= above:
        return 0.0
    shortest = (
        float(f"{x:.{digits}g}") for digits in range(1, 17) for x in (above, above / 2 + below / 2)
    )
    return next((edge for edge in shortest if below < edge <= above), above)
