"""Finds series that have lately moved to a new level, and brings their past up or down to it."""

from dataclasses import field, fields
from typing import NamedTuple

import numpy as np

from tabmill.forecast.runtime.panel import STATISTICS, Panel, Places, Window

SHORTEST_RUN = 3
SEASONS_IN_A_RUN, SEASONS_BEFORE = 16, 8
TIMES_THE_NOISE, LEAST_CHANGE = 3.0, 0.2
UNPRECEDENTED_SHARE = 0.85
ENTITIES_AT_ONCE = 5_000


class LevelShift(NamedTuple):
    entity: int
    since: int
    """The first period at the new level."""

    old: float
    new: float


class RebasedPanel(Panel):
    """A history as forecasts see it. It is made from a saved one, and is never saved itself."""

    rebased: np.ndarray = field(kw_only=True)
    """The entities whose earlier values were changed."""

    actual: Panel = field(kw_only=True)

    def statistic(self, window: Window, places: Places) -> np.ndarray:
        """A row within the history must not know of a shift that came after its origin."""
        found, past = (
            super().statistic(window, places),
            np.flatnonzero(places.period <= self.latest),
        )
        if len(past):
            found[past] = self.actual.statistic(window, places.take(past))
        return found


def level_shifts(panel: Panel, reach: int) -> list[LevelShift]:
    """A shift is abrupt, large, still going on, and unlike anything in the last `reach` periods."""
    season, shifts = panel.frequency.season, []
    values = np.full(panel.grid.length.sum() + 1, np.nan)
    values[panel.grid.cells(panel.entity, panel.period)] = panel.values[:, 0]
    seasons = -(-reach // season)
    periods = panel.latest + 1 + np.arange(-seasons * season, 0)
    for first in range(0, len(panel.entities), ENTITIES_AT_ONCE):
        entities = np.arange(first, min(first + ENTITIES_AT_ONCE, len(panel.entities)))
        recent = values[panel.grid.cells(entities[:, None], periods)]
        for row, run in _likeliest_runs(recent, season):
            if levels := _levels(recent[row], run, season, _shortest_run(panel)):
                shifts.append(LevelShift(int(entities[row]), panel.latest + 1 - run, *levels))
    return shifts


def _shortest_run(panel: Panel) -> int:
    """A few busy days are more often a holiday than a new level."""
    season = panel.frequency.season
    yearly = season == panel.frequency.cycles.get("year")
    return SHORTEST_RUN if yearly else max(SHORTEST_RUN, round(0.7 * season))


def _by_phase(values: np.ndarray, season: int) -> np.ndarray:
    """A row for each place in the season, of series whose length is whole seasons."""
    return np.swapaxes(values.reshape(*values.shape[:-1], -1, season), -1, -2)


def _likeliest_runs(recent: np.ndarray, season: int) -> list[tuple[int, int]]:
    """For each series that may have shifted, how many last periods differ most from the rest."""
    phases = _by_phase(recent, season)
    usual = STATISTICS["median"](phases.reshape(-1, phases.shape[-1])).reshape(-1, season)
    odd = recent - np.tile(usual, recent.shape[1] // season)
    present, odd = ~np.isnan(odd), np.nan_to_num(odd)
    longest = min(SEASONS_IN_A_RUN * max(season, 2), recent.shape[1] - 1)
    sums, counts = (np.cumsum(each[:, ::-1], axis=1) for each in (odd, present))
    sums, total, counts, rows = sums[:, :longest], sums[:, -1:], counts[:, :longest], counts[:, -1:]
    rest = np.maximum(rows - counts, 1)
    gains = (sums - counts * total / np.maximum(rows, 1)) ** 2 * rows / np.maximum(counts * rest, 1)
    clear = gains.max(axis=1) > 20 * (odd**2).sum(axis=1) / (rows[:, 0] + 20)
    clear &= present[:, -SHORTEST_RUN:].any(axis=1)
    runs = gains.argmax(axis=1) + 1
    # A series that has just begun did so with its first value, however small.
    begun = recent.shape[1] - (np.nan_to_num(recent) != 0).argmax(axis=1)
    runs = np.where(begun <= runs + season, begun, runs)
    return [(row, int(runs[row])) for row in np.flatnonzero(clear).tolist()]


def _levels(series: np.ndarray, run: int, season: int, shortest: int) -> tuple[float, float] | None:
    """The level before and during the last `run` periods, if that is a shift."""
    before = np.append(series[:-run], np.full(run, np.nan))
    phases, seen = _by_phase(before, season), before[~np.isnan(before)]
    if len(seen) < max(2 * season, 8):
        return None
    lately = phases[:, -(SEASONS_BEFORE + -(-run // season)) :]
    usual, lowest, highest = (
        np.tile(STATISTICS[name](own), len(series) // season)
        for name, own in (("median", lately), ("min", phases), ("max", phases))
    )
    odd = series - usual
    known = np.flatnonzero(~np.isnan(odd))
    during, earlier = known[known >= len(series) - run], known[known < len(series) - run]
    if len(during) < (shortest if seen.any() else SHORTEST_RUN) or not len(earlier):
        return None
    jump, old = odd[during].mean(), usual[during].mean()
    noise = np.sqrt((odd[earlier[-SEASONS_BEFORE * max(season, 2) :]] ** 2).mean())
    beyond = (series > highest if jump > 0 else series < lowest)[during]
    # Noise hides a shift in single values long after their mean has shown it.
    large = abs(jump) >= TIMES_THE_NOISE * noise and beyond.mean() >= UNPRECEDENTED_SHARE
    lasting = len(during) >= 3 * max(season, 4) and abs(jump) >= TIMES_THE_NOISE / 2 * noise
    if not (large or (lasting and beyond.mean() >= 0.5)) or abs(jump) <= LEAST_CHANGE * abs(old):
        return None
    # Growth, unlike a step, has begun before the run and goes on through it.
    rows = (earlier[-max(season, 3) :], during[: max(season, 3)], during[-max(season, 3) :])
    eve, start, end = (odd[own].mean() / jump for own in rows)
    abrupt = abs(eve) < 1 / 3 and start - eve > 2 / 3 and abs(end - start) < 0.5
    return (float(old), float(old + jump)) if abrupt else None


def _fill_from(values: np.ndarray, before: np.ndarray, during: np.ndarray, panel: Panel) -> None:
    """A series that has just begun gets a past drawn from its own values, by season if it can."""
    season, rng = panel.frequency.season, np.random.default_rng(0)
    phases = panel.period % season if len(during) >= 2 * season else 0 * panel.period
    for phase in np.unique(phases[before]):
        rows, alike = before[phases[before] == phase], during[phases[during] == phase]
        values[rows] = rng.choice(values[alike if len(alike) else during], len(rows))


def rebase(panel: Panel, reach: int) -> Panel:
    """With each shifted series as it would be if it had always been at its new level."""
    if not (shifts := level_shifts(panel, reach)):
        return panel
    values = panel.values.copy()
    for entity, since, old, new in shifts:
        rows = np.arange(*np.searchsorted(panel.entity, [entity, entity + 1]))
        rows = rows[~np.isnan(values[rows, 0])]
        before, during = rows[panel.period[rows] < since], rows[panel.period[rows] >= since]
        if not values[before, 0].any():
            _fill_from(values[:, 0], before, during, panel)
        elif old and values[rows, 0].min() >= 0:
            values[before, 0] *= new / old
        else:
            values[before, 0] += new - old
    given = {entry.name: getattr(panel, entry.name) for entry in fields(panel)}
    given["values"] = values
    entities = np.array([shift.entity for shift in shifts])
    return RebasedPanel(**given, rebased=entities, actual=panel)
