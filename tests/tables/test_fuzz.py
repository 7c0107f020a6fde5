"""Generated files are read or refused with a message, and plain tables lose nothing."""

import csv
import io
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tabmill.core.errors import InputError
from tabmill.tables.load import load_cells

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

CELLS = [
    *("", "", "", " ", "0", "1", "2", "3", "-3", "1.5", "1,5", "1e999", "nan", "9" * 30, "1e-300"),
    *("$1,200.50", "(4)", "7:30", "2024-01-02", "٣", "Total", "a", "b", "a b", "Why?", "kg", "X1"),
    *('"', '""', '"a\nb"', '{"k":1}', "*", "^a$", "Unnamed: 0", "\ufeff", "\0", "sep=;", "\r", "#"),
]
cells = st.sampled_from(CELLS)
ragged = st.lists(st.lists(cells, max_size=6), max_size=14)
even = st.integers(1, 6).flatmap(
    lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), max_size=14)
)


@quick
@given(
    ragged | even,
    st.sampled_from(",;\t| "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([None, None, None, 0, 1, 3]),
    st.sampled_from([(), ("a",), ("a", "b"), ("column_1",)]),
    st.booleans(),
)
@example([["", "\ufeff"]], ",", "\n", None, (), False)
@example([["", "nan"]], ",", "\n", None, (), True)
def test_any_text_is_read_or_refused(rows, separator, end, header, expected, keep_empty):
    text = end.join(map(separator.join, rows))
    with suppress(InputError):
        read = load_cells(text.encode(), header=header, expected=expected, keep_empty=keep_empty)
        numbers = [read.row_number(at) for at in range(read.frame.height)]
        assert numbers == sorted(set(numbers))


@quick
@given(
    st.lists(
        st.tuples(st.integers(-9, 99), st.text('ab ,;"\n', max_size=5)), min_size=1, max_size=20
    ),
    st.sampled_from(",;\t"),
)
@example([(0, ';a\n;"')], ",")
def test_a_table_with_keys_comes_back_as_it_was_written(records, separator):
    rows = [(f"K-{at}", str(size), f"x{note}") for at, (size, note) in enumerate(records)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("key", "n", "note"), *rows])
    assert load_cells(text.getvalue().encode()).frame.rows() == rows
