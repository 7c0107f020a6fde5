from datetime import date

import pytest


class FixedDate(date):
    @classmethod
    def today(cls):
        return cls(2026, 6, 1)


@pytest.fixture(autouse=True)
def fixed_today(monkeypatch):
    """The century of a two-digit year depends on the present."""
    monkeypatch.setattr("tabmill.schema.infer.date_orders.date", FixedDate)
