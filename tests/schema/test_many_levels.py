"""A column of very many levels is read by the same rules as one of few."""

import polars as pl

import tabmill


def test_spellings_and_markers_count_among_many_levels():
    odd = ["New York", "New York", " new  york", "N/A", "\u200b", "Zu\u0308rich", "Zürich", None]
    users = [f"u{number}" for number in range(6_000)] * 3
    read = tabmill.read(pl.DataFrame({"place": odd + users}))["place"].to_list()
    assert read == [*["New York"] * 3, None, None, "Zürich", "Zürich", None, *users]
