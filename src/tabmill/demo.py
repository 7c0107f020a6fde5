"""Made-up loans, saved with the faults that real exports have."""

import csv
import datetime as dt
import math
import random
from pathlib import Path
from typing import Any

LOANS, APPLICANTS, REPEATED = 2_000, 200, 60
HOMES = {"Owner": -0.4, "Renting": 0.35, "With family": 0.1}
PURPOSES = {"Car": 0.0, "Education": -0.3, "Home repair": -0.1, "Business": 0.6, "Holiday": 0.4}
DISTRICTS = {"012": -0.6, "034": 0.5, "208": 0.0, "471": 0.7, "950": -0.5}
FIRST_DAY = dt.date(2021, 1, 1)


def write_loans(loans: Path, applicants: Path) -> None:
    """Write two CSV files of made-up loans.

    Parameters
    ----------
    loans
        Where to write past loans, with their outcome.
    applicants
        Where to write applicants, whose outcome is still to come.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tabmill.demo import write_loans
    >>> write_loans(Path("loans.csv"), Path("applicants.csv"))
    """
    rng = random.Random(0)
    past = [_loan(rng, number) for number in range(LOANS)]
    past += rng.sample(past, REPEATED)
    new = [_loan(rng, LOANS + number) | {"Reminders sent": 0} for number in range(APPLICANTS)]
    columns = list(past[0])
    for path, rows, names in ((loans, past, columns), (applicants, new, columns[:-1])):
        with path.open("w", newline="", encoding="utf-8") as file:
            file.write("Consumer loans, exported from the branch system\n\n")
            writer = csv.DictWriter(file, names, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)


def _loan(rng: random.Random, number: int) -> dict[str, Any]:
    age, income = rng.randint(20, 72), round(rng.lognormvariate(10.6, 0.45), -2)
    amount, months = round(rng.lognormvariate(8.9, 0.7), -1), rng.choice([12, 24, 36, 48, 60])
    card_use, years = rng.betavariate(2, 3), min(age - 18, int(rng.expovariate(1 / 6)))
    home, purpose, district = (rng.choice(list(table)) for table in (HOMES, PURPOSES, DISTRICTS))
    risk = 0.9 * math.log(amount / income) + 3.5 * card_use + 0.015 * months - 0.07 * years
    risk += HOMES[home] + PURPOSES[purpose] + DISTRICTS[district] - 0.015 * age - 1.1
    defaulted = rng.random() < 1 / (1 + math.exp(-risk))
    outcome = "Default" if defaulted else "Repaid"
    applied = FIRST_DAY + dt.timedelta(days=rng.randrange(1_400))

    def sometimes(share: float, odd: Any, usual: Any) -> Any:
        return odd if rng.random() < share else usual

    return {
        "Loan ID": f"L-{70_000 + number}",
        "Applied": f"{applied:{sometimes(0.3, '%d/%m/%Y', '%Y-%m-%d')}}",
        "Age": age,
        "Income": sometimes(0.06, "n/a", f"{income:,.0f}"),
        "Amount": sometimes(0.5, f"${amount:,.0f}", f"{amount:.0f}"),
        "Term": f"{months} months",
        "Card use": f"{card_use:.0%}",
        "Years in job": sometimes(0.04, 999, years),
        "Home": sometimes(0.15, home.lower() + "  ", home),
        "Purpose": sometimes(0.05, purpose.upper(), purpose),
        "Postcode": f"{district}{rng.randrange(40):02d}",
        "Currency": "USD",
        "Reminders sent": rng.randint(2, 9) if defaulted else sometimes(0.03, 1, 0),
        "Outcome": sometimes(0.1, outcome[0], outcome),
    }
