"""Learns from library.py's predictions the order in which the search tries the portfolio's rows.

    python benchmarks/portfolio.py LIBRARY_FOLDER [--write]

Each next row is the one that lowers the blends' error most for its seconds. The order is judged on
tables that it was not learned from, beside random orders. `--write` saves it as orders.json.
"""

import argparse
import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tabmill.search import portfolio
from tabmill.search.blend import Blender, apply_weights
from tabmill.validation.metrics import METRICS

OPENERS = frozenset(portfolio.PORTFOLIO.openers.values())
ROWS = [row.name for row in portfolio.PORTFOLIO.rows]
TABLES_OF_DOUBT = 2
"""A row that suits few tables is judged as if it had also done nothing on so many more."""

SAY_OF_OTHERS, SAY_OF_FIRST_GAIN = 0.5, 0.15
"""Gains are noisy. Tables of the other length count too, and so does the gain over the openers."""

FIXED_SECONDS = 0.1
"""What any row costs besides its fits: a place among the trials, and a chance to be lucky."""

PARTS_OF_THE_TABLES, RANDOM_ORDERS = 4, 4
SECONDS_JUDGED = {"short": (0.8, 1.6, 3.2), "long": (1.5, 3.0, 6.0)}
"""For one fold of all the rows tried."""


class Table:
    def __init__(self, path):
        held = pickle.loads(path.read_bytes())
        self.length, self.metric = held["length"], METRICS[held["metric"]]
        self.out_of_fold, self.fits = held["out_of_fold"], held["fits"]
        self.log_error = cache(self._log_error)

    def _log_error(self, names):
        """Of the search's own blend. Each half of the rows is given the other half's weights."""
        fits, rows = [self.fits[name] for name in sorted(names)], self.out_of_fold
        predictions, families, costs = (
            [fit[key] for fit in fits] for key in ("predicted", "family", "cost")
        )
        blender, blended = Blender(rows, predictions, families, costs), predictions[0].copy()
        for half in rows.parts < 2.5, rows.parts > 2.5:
            blended[half] = apply_weights(predictions, blender.weights(rows.weights * ~half))[half]
        return np.log(self.metric.error(self.metric(rows.target, blended, rows.weights)))

    def gain(self, chosen, name):
        before = OPENERS | self.fits.keys() & chosen
        return self.log_error(frozenset(before)) - self.log_error(frozenset(before | {name}))

    def log_error_within(self, order, seconds):
        chosen = set(OPENERS)
        for name in order:
            if name in self.fits and self.fits[name]["seconds"] <= seconds:
                seconds -= self.fits[name]["seconds"]
                chosen.add(name)
        return self.log_error(frozenset(chosen)) - self.log_error(OPENERS)


def worth(tables, length, chosen, name):
    """The mean gain for a second, on the tables that the row suits."""
    suited = [table for table in tables if name in table.fits]
    says = np.array([1 if table.length == length else SAY_OF_OTHERS for table in suited])
    gains = np.array([[table.gain(set(each), name) for each in ([], chosen)] for table in suited])
    gains = gains.reshape(-1, 2) @ [SAY_OF_FIRST_GAIN, 1]
    seconds = np.median([table.fits[name]["seconds"] for table in suited] or [1])
    return says @ gains / (says.sum() + TABLES_OF_DOUBT) / (seconds + FIXED_SECONDS)


def learned_order(tables, length):
    order, waiting = [], {name: worth(tables, length, [], name) for name in ROWS}
    while waiting:
        # A row's worth nearly always falls as others join, so only the best is measured again.
        name = max(waiting, key=waiting.get)
        waiting[name] = worth(tables, length, order, name)
        if waiting[name] == max(waiting.values()):
            order.append(name)
            del waiting[name]
    return order


def judge(every, length, order):
    """The error against that of the openers alone, at each number of seconds."""
    tables, seconds = [table for table in every if table.length == length], SECONDS_JUDGED[length]
    parts = range(PARTS_OF_THE_TABLES)
    without = [
        learned_order([table for table in every if table not in tables[at :: len(parts)]], length)
        for at in parts
    ]
    rng = np.random.default_rng(0)
    trials = {
        "learned from these tables": [(table, order) for table in tables],
        "learned from other tables": [(t, without[at % len(parts)]) for at, t in enumerate(tables)],
        "random": [(t, rng.permutation(ROWS).tolist()) for t in tables * RANDOM_ORDERS],
    }
    print("| order |", " | ".join(f"{each:g} s" for each in seconds), "|")
    for name, pairs in trials.items():
        means = [np.mean([t.log_error_within(own, each) for t, own in pairs]) for each in seconds]
        print(f"| {name} |", " | ".join(f"{ratio:.3f}" for ratio in np.exp(means)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    threadpool_limits(1)
    tables, orders = list(map(Table, sorted(args.library.glob("*.pickle")))), {}
    for length in SECONDS_JUDGED:
        orders[length] = learned_order(tables, length)
        print(f"\n{length} tables: {'; '.join(orders[length])}\n")
        judge(tables, length, orders[length])
    if args.write:
        text = json.dumps(orders, indent=2) + "\n"
        Path(portfolio.__file__).with_name("orders.json").write_text(text)


if __name__ == "__main__":
    main()
