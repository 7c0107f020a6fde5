"""Writes columns of cells as a CSV file, and reads them back through tabmill."""

import csv
import warnings

import tabmill
from tabmill.schema.clean import clean
from tabmill.tables.load import load_cells


def write_csv(path, columns, separator=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    return path


def column_file(folder, cells, name="x", separator=","):
    """A second column keeps a row with a blank cell from being an empty line."""
    return write_csv(folder / "cells.csv", {name: cells, "other": ["k"] * len(cells)}, separator)


def read_column(folder, cells, name="x", separator=",", **rule):
    """The cleaned values. A notice fails the test, unless it only counts lost cells."""
    with warnings.catch_warnings(action="error", category=tabmill.TabmillWarning):
        warnings.filterwarnings("ignore", ".* read as missing")
        path = column_file(folder, cells, name, separator)
        return tabmill.read(path, columns={name: rule} if rule else None)[name].to_list()


def cleaned_column(folder, cells, name="x"):
    return clean(load_cells(column_file(folder, cells, name)))
