"""From the target's mean in each period to a curve of its level."""

import numpy as np

from tabmill.audit.periods import Periods, weighted_fit

STEADY_SHARE = 0.9
"""A level is carried on only if it moved the same way over this share of the stretches."""

SIGMAS_OF_A_STEP, MOST_STEPS = 4.0, 3
ROUGHNESS = np.geomspace(1e-4, 1e3, 15)
"""The variances of a level's move from one period to the next that are tried, next to noise's."""


def season_of(
    means: np.ndarray, variances: np.ndarray, middles: np.ndarray, periods: Periods
) -> np.ndarray:
    """What repeats each cycle, for each period. A step or a trend is no season."""
    if periods.phase is None:
        return np.zeros(len(means))
    odd = _unusual_moves(means, periods.phase)
    noise = np.maximum(np.sqrt(variances[1:] + variances[:-1]), 1.5 * np.median(np.abs(odd)))
    steps = np.append(0, np.cumsum(odd * (np.abs(odd) > SIGMAS_OF_A_STEP * noise)))
    phases = periods.phases()
    # A straight line would leave a bend in the trend to be taken for a season.
    along = (middles - middles.mean()) / np.ptp(middles)
    columns = np.column_stack([phases, along, along**2, along**3])
    season = phases @ weighted_fit(columns, means - steps, 1 / variances)[:-3]
    season -= np.average(season, weights=1 / variances)
    return season * max(1 - phases.shape[1] / ((season**2 / variances).sum() or 1), 0)


def _unusual_moves(means: np.ndarray, phase: np.ndarray | None) -> np.ndarray:
    """Each move from one period to the next, less the usual move and what its phase repeats."""
    moves = np.diff(means) - np.median(np.diff(means))
    if phase is None:
        return moves
    by_phase = {own: moves[phase[1:] == own] for own in np.unique(phase[1:])}
    usual = {own: np.median([0, *seen]) for own, seen in by_phase.items() if len(seen) > 1}
    # A move that was seen once is seasonal as far as it brings the cycle back to its start.
    back = -sum(usual.values())
    usual = {own: usual.get(own, np.median([0, back, *seen])) for own, seen in by_phase.items()}
    return moves - np.array([usual[own] for own in phase[1:]])


def level_curve(
    knots: np.ndarray,
    middles: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """The level at each knot. Around one of the `steps`, it keeps to its own side's period."""
    slope = _steady_slope(middles, means)
    level = _smoothed(means - slope * (middles - middles[-1]), variances)
    side, sides = steps.searchsorted(knots, "right"), steps.searchsorted(middles, "right")
    heights = np.interp(knots, middles, level)
    for own in np.unique(sides):
        heights[side == own] = np.interp(
            knots[side == own], middles[sides == own], level[sides == own]
        )
    return heights + slope * (knots - middles[-1])


def align_with_steps(
    periods: Periods, times: np.ndarray, values: np.ndarray
) -> tuple[Periods, np.ndarray]:
    """Periods whose edges are moved to where the level steps, and the first time after each step.

    A step within a period would leave a blip, which a learner could take for a yearly one.
    """
    of_row, sizes = periods.of_row.copy(), np.bincount(periods.of_row)
    steps: list[float] = []
    means = np.bincount(of_row, values) / sizes
    odd = _unusual_moves(means, periods.phase)
    moves = np.abs(odd[1:] + odd[:-1])
    noise = (values - means[of_row]).std() * np.sqrt(1 / sizes[2:] + 1 / sizes[:-2])
    moves *= moves > SIGMAS_OF_A_STEP * np.maximum(noise, np.median(moves))
    while moves.any() and len(steps) < MOST_STEPS:
        first = int(moves.argmax())
        moves[max(first - 2, 0) : first + 3] = 0
        rows = np.flatnonzero((of_row >= first) & (of_row <= first + 2))
        rows = rows[np.argsort(times[rows], kind="stable")]
        before = np.arange(1, len(rows))
        gains = np.cumsum(values[rows] - values[rows].mean())[:-1] ** 2 / (before * before[::-1])
        cut = int((gains * (np.diff(times[rows]) > 0)).argmax()) + 1
        # The edge that is nearer, by rows, moves to the cut.
        edge = first + (cut > sizes[first] + sizes[first + 1] / 2)
        of_row[rows[:cut]] = np.minimum(of_row[rows[:cut]], edge)
        of_row[rows[cut:]] = np.maximum(of_row[rows[cut:]], edge + 1)
        steps.append(times[rows[cut]])
    return periods._replace(of_row=of_row), np.sort(steps)


def _steady_slope(middles: np.ndarray, means: np.ndarray) -> float:
    """The latest slope, held back by the usual one over a quarter of the time. A step has none."""
    lag = max(len(means) // 4, 1)
    slopes = (means[lag:] - means[:-lag]) / (middles[lag:] - middles[:-lag])
    usual, latest = np.median(slopes), np.median(slopes[-lag:])
    if np.mean(slopes * usual > 0) < STEADY_SHARE or usual * latest <= 0:
        return 0.0
    return float(min(latest, (usual + latest) / 2, key=abs))


def _smoothed(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The local level model: a random walk seen through noise, as rough as is likeliest."""
    moves = np.diff(np.eye(len(means)), axis=0)
    noise = (moves * variances) @ moves.T
    sizes, axes = np.linalg.eigh(noise)
    seen = axes.T @ moves @ means
    totals = np.maximum(sizes, 0) + ROUGHNESS[:, None] * np.median(variances)
    best = totals[(np.log(totals) + seen**2 / totals).sum(axis=1).argmin()]
    return means - variances * (moves.T @ axes @ (seen / best))
