"""Pieces of SQL that every database spells alike."""

from collections.abc import Sequence

SOURCE = "tabmill_source"

TERMS_IN_BRACKETS = 8
"""A long sum is bracketed in parts, since databases count each `+` as a level of nesting."""


def select(
    columns: Sequence[str], origin: str | None, indent: str = "", start: str = "SELECT"
) -> str:
    listed = f",\n{indent}  ".join(columns)
    return f"{indent}{start}\n{indent}  {listed}" + (f"\n{indent}FROM {origin}" if origin else "")


def case(branches: Sequence[tuple[str, str]], otherwise: str) -> str:
    if not branches:
        return otherwise
    whens = " ".join([f"WHEN {condition} THEN {result}" for condition, result in branches])
    return f"CASE {whens} ELSE {otherwise} END"


def one_of(column: str, literals: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(literals)})" if literals[1:] else f"{column} = {literals[0]}"


def bracketed(terms: Sequence[str], joiner: str) -> str:
    if len(terms) > TERMS_IN_BRACKETS:
        starts = range(0, len(terms), TERMS_IN_BRACKETS)
        parts = [bracketed(terms[at : at + TERMS_IN_BRACKETS], joiner) for at in starts]
        return bracketed(parts, joiner)
    return f"({joiner.join(terms)})"
