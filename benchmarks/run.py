"""Reruns every benchmark in turn, which takes over an hour. Let nothing else run meanwhile.

    python benchmarks/run.py DATA_FOLDER --ladder LADDER_FOLDER --peers PEERS_FOLDER [--only steps]

It needs tabmill's `dev` extra, skrub and orbital. Peers that need other versions of our libraries
each have a virtual environment in PEERS_FOLDER: `autogluon`, `credit` (interpret-core and
optbinning), `featuretools`, `forecast` (mlforecast and statsforecast) and `profiling`
(ydata-profiling).
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LARGER_TABLES = "weather_aus,nycflights13,credit_default,arrhythmia"


def commands(data, ladder, peers, results, postgres):
    """For each benchmark, the interpreter and arguments of each of its runs."""
    own = sys.executable

    def peer(name):
        return peers / name / "bin" / "python"

    def arena(python, system, budget, *more):
        return [python, "accuracy.py", "run", data, system, "--budget", budget, "--out", *more]

    arena_file, larger_file = results / "arena.jsonl", results / "larger.jsonl"
    telco = data / "telco_churn" / "Telco-Customer-Churn.csv"
    return {
        "ladder": [
            *(
                [own, "ladder.py", "run", ladder, *budget, "--out", results / "ladder.jsonl"]
                for budget in ((), ("--budget", 15), ("--budget", 60))
            ),
            [own, "ladder.py", "rank", ladder, results / "ladder.jsonl"],
        ],
        "portfolio": [
            [own, "library.py", results / "library", "--ladder", ladder, "--data", data],
            [own, "portfolio.py", results / "library"],
        ],
        "accuracy": [
            *(arena(own, "tabmill", budget, arena_file) for budget in (3, 15)),
            *(
                arena(peer("autogluon"), f"autogluon-{p}", 60, arena_file)
                for p in ("default", "best")
            ),
            [own, "accuracy.py", "compare", arena_file],
        ],
        "larger": [
            *(
                arena(own, s, 15, larger_file, "--only", LARGER_TABLES)
                for s in ("tabmill", "skrub")
            ),
            [own, "accuracy.py", "compare", larger_file, "--against", "skrub"],
        ],
        "honesty": [[own, "honesty.py", "--budget", 2, "--tables", 100, "--data", data]],
        "credit": [[own, "credit.py", ladder, peer("credit")]],
        "tuning": [
            [own, "tuning.py", telco, "Churn"],
            [own, "tuning.py", data / "german_credit" / "german_credit_data.csv", "Risk"],
        ],
        "cleaning": [[own, "cleaning.py"], [own, "files.py"]],
        "steps": [[own, "steps.py"]],
        "related": [[own, "related.py", data, "--peer-python", peer("featuretools")]],
        "forecast": [[own, "forecast.py", data, "--peers", peer("forecast")]],
        "profile": [[own, "profile_speed.py", peer("profiling")]],
        "scoring": [[own, "scoring.py", data], [own, "service.py", data]],
        "export": [
            [own, "export.py", "agree", data, *(["--postgres", postgres] if postgres else [])],
            [own, "export.py", "speed", data],
            *(
                [own, "ladder.py", "run", ladder, *more, "--out", results / "portable.jsonl"]
                for more in ((), ("--portable",))
            ),
            [own, "ladder.py", "rank", ladder, results / "portable.jsonl"],
        ],
        "trees": [[own, "trees.py"]],
        "shapes": [[own, "shapes.py"]],
        "scale": [[own, "scale.py"]],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ladder", type=Path, required=True)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=HERE.parent / "build" / "benchmarks")
    parser.add_argument("--postgres", help="the URL of a database, in which to run exports")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    args.results.mkdir(parents=True, exist_ok=True)
    every = commands(
        *(path.resolve() for path in (args.data, args.ladder, args.peers, args.results)),
        args.postgres,
    )
    for name in args.only or every:
        print(f"\n## {name}\n", flush=True)
        for command in every[name]:
            subprocess.run(list(map(str, command)), cwd=HERE, check=True)


if __name__ == "__main__":
    main()
