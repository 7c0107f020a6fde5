"""sMAPE of 56-day forecasts for the 111 cash machines of the NN5 competition.

    python benchmarks/forecast.py DATA_FOLDER --peers PYTHON

DATA_FOLDER holds nn5_atm/history.csv and nn5_atm/next_56_days.csv, with the columns date, atm and
cash. PYTHON has mlforecast, statsforecast and LightGBM. The first cut-off is the competition's;
each other one is 56 days earlier. Days without a true value are not scored.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HORIZON = 56
COLUMNS = ["date", "atm", "forecast"]


def weekday_medians(past, future, budget):
    year = past[past["date"] > past["date"].max() - pd.Timedelta(weeks=52)]
    medians = year.groupby(["atm", year["date"].dt.day_of_week])["cash"].median()
    keys = list(zip(future["atm"], future["date"].dt.day_of_week, strict=True))
    return future.assign(forecast=medians.loc[keys].to_numpy())


def with_tabmill(past, future, budget):
    import tabmill

    options = {"time": "date", "entity": "atm", "horizon": HORIZON, "holidays": "GB-ENG"}
    model = tabmill.train(past, target="cash", metric="smape", budget=budget, **options)
    table = model.predict_table(future, interval=0.9)
    return future.assign(forecast=table["prediction"].to_numpy(), upper=table["upper"].to_numpy())


def filled(past):
    """The peers take no gaps, so a blank gets its weekday's median."""
    medians = past.groupby(["atm", past["date"].dt.day_of_week])["cash"].transform("median")
    names = {"atm": "unique_id", "date": "ds", "cash": "y"}
    return past.assign(cash=past["cash"].fillna(medians)).rename(columns=names)


def with_mlforecast(past, future, budget):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean
    from mlforecast.target_transforms import LocalStandardScaler

    forecaster = MLForecast(
        LGBMRegressor(objective="l1", n_estimators=400, learning_rate=0.05, verbosity=-1),
        freq="D",
        lags=[1, 7, 14, 21, 28, 364],
        lag_transforms={
            1: [RollingMean(7), RollingMean(28)],
            7: [SeasonalRollingMean(7, 8, 1), SeasonalRollingMean(7, 52, 1)],
        },
        date_features=["dayofweek", "day", "dayofyear"],
        target_transforms=[LocalStandardScaler()],
    )
    made = forecaster.fit(filled(past), dropna=False).predict(HORIZON)
    return made[["ds", "unique_id", "LGBMRegressor"]].set_axis(COLUMNS, axis=1)


def with_autoets(past, future, budget):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    forecaster = StatsForecast([AutoETS(season_length=7)], freq="D", n_jobs=-1)
    made = forecaster.forecast(df=filled(past), h=HORIZON)
    return made[["ds", "unique_id", "AutoETS"]].set_axis(COLUMNS, axis=1)


OWN = {"weekday medians": weekday_medians, "tabmill": with_tabmill}
PEERS = {"mlforecast + LightGBM": with_mlforecast, "statsforecast AutoETS": with_autoets}


def read(*paths):
    return pd.concat(pd.read_csv(path, parse_dates=["date"]) for path in paths)


def measured(system, past, actual, arguments):
    """sMAPE, seconds with imports, and the share of days under the upper bound if there is one."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        past.to_csv(folder / "past.csv", index=False)
        actual[["date", "atm"]].to_csv(folder / "future.csv", index=False)
        python = arguments.peers if system in PEERS else sys.executable
        command = [python, __file__, name, "--only", system, "--budget", str(arguments.budget)]
        started = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - started
        both = actual.dropna().merge(read(folder / "forecast.csv"), on=["date", "atm"])
    cash, forecast = both["cash"], both["forecast"].clip(lower=0)
    terms = 200 * (cash - forecast).abs() / (cash + forecast).replace(0, 1)
    return terms.mean(), seconds, (cash <= both["upper"]).mean() if "upper" in both else np.nan


def compare(arguments):
    rows = read(*(arguments.data / "nn5_atm" / f"{n}.csv" for n in ("history", "next_56_days")))
    systems = arguments.systems or [*OWN, *(PEERS if arguments.peers else ())]
    print("| cut-off | system | sMAPE | seconds | under the 95% bound |\n|---|---|---|---|---|")
    for back in range(1, arguments.cut_offs + 1):
        cut_off = rows["date"].max() - pd.Timedelta(days=back * HORIZON)
        ahead = (rows["date"] - cut_off).dt.days
        past, actual = rows[ahead <= 0], rows[ahead.between(1, HORIZON)]
        for system in systems:
            error, seconds, covered = measured(system, past, actual, arguments)
            share = "" if np.isnan(covered) else f"{covered:.1%}"
            line = f"| {cut_off.date()} | {system} | {error:.2f} | {seconds:.0f} | {share} |"
            print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", help="a Python that has the peers")
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--cut-offs", type=int, default=4)
    parser.add_argument("--systems", nargs="+", choices=[*OWN, *PEERS])
    parser.add_argument("--only", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only is None:
        compare(arguments)
        return
    past, future = (read(arguments.data / f"{name}.csv") for name in ("past", "future"))
    made = (OWN | PEERS)[arguments.only](past, future, arguments.budget)
    made.to_csv(arguments.data / "forecast.csv", index=False)


if __name__ == "__main__":
    main()
