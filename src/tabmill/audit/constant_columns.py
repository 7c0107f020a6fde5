"""Finds columns that are constant together, as a customer's age, income and postcode are.

Two rows that agree on one such column agree on the others far more often than chance allows. So,
from each column whose values seldom repeat, the search adds the column on which agreeing rows
agree most, until further columns come for free.
"""

from collections.abc import Iterator

import numpy as np

MOST_SEEDS, MOST_STEPS = 6, 10
FEWEST_PAIRS, MOST_PAIRS = 30, 3_000
CONSTANT = 0.98
LEAST_EXCESS, SIGMAS = 0.02, 4.0
TIMES_CHANCE = 5.0


def chance_of_agreeing(codes: np.ndarray) -> float:
    """The probability that two different rows have the same code."""
    sizes = np.bincount(codes).astype(np.float64)
    return float(sizes @ (sizes - 1) / max(len(codes) * (len(codes) - 1.0), 1))


def combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes from 0 that are equal where both of these are."""
    return np.unique_inverse(first.astype(np.int64) * (second.max() + 1) + second).inverse_indices


def constant_together(codes: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Sets of positions among these columns of codes. The rows must be in random order."""
    chances = np.array([chance_of_agreeing(column) for column in codes.T])
    pairs = chances * len(codes) ** 2 / 2
    seeds = [at for at in np.argsort(chances).tolist() if pairs[at] >= FEWEST_PAIRS]
    covered: set[int] = set()
    usual = np.array([np.bincount(column).argmax() for column in codes.T])
    for seed in seeds[:MOST_SEEDS]:
        if seed not in covered and (found := _grown(seed, codes, chances, usual)):
            covered.update(found)
            yield found


def _grown(seed: int, codes: np.ndarray, chances: np.ndarray, usual: np.ndarray) -> tuple[int, ...]:
    """Two rows that both have a column's `usual` value, often 0 or missing, show nothing by it."""
    chosen, key = [seed], codes[:, seed]
    both_usual = (codes == usual).mean(axis=0) ** 2
    by_chance = ((chances - both_usual) / np.maximum(1 - both_usual, 1e-9)).clip(0, 0.9)
    for _ in range(MOST_STEPS):
        order = np.argsort(key, kind="stable")
        same = np.flatnonzero(np.diff(key[order]) == 0)
        if len(same) < FEWEST_PAIRS:
            return ()
        same = same[:: -(-len(same) // MOST_PAIRS)]
        first, second = codes[order[same]], codes[order[same + 1]]
        telling = np.maximum(((first != usual) | (second != usual)).sum(axis=0), 1)
        agree = ((first == second) & (first != usual)).sum(axis=0) / telling
        excess = (agree - by_chance) / (1 - by_chance)
        noise = np.sqrt(by_chance / (1 - by_chance) / telling) + 1 / telling
        excess[excess < SIGMAS * noise] = 0
        constant = np.flatnonzero(excess >= CONSTANT)
        found = tuple(sorted({*chosen, *constant.tolist()}))
        excess[list(found)] = 0
        # Columns that came for free prove it. Otherwise nothing may be left that half agrees.
        proven = np.prod(chances[np.setdiff1d(constant, chosen)]) < 1 / TIMES_CHANCE
        if proven or excess.max() < LEAST_EXCESS:
            beyond_chance = chance_of_agreeing(key) > TIMES_CHANCE * np.prod(chances[list(found)])
            return found if beyond_chance else ()
        chosen.append(int(excess.argmax()))
        key = combine_codes(key, codes[:, chosen[-1]])
    return ()
