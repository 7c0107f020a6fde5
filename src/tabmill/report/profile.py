"""A table's profile: one set of facts, shown in the terminal, as a page or as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from tabmill.core.errors import InputError, quoted
from tabmill.report.page import render
from tabmill.report.profile_facts import profile_facts
from tabmill.report.profile_terminal import profile_view
from tabmill.schema.cleaned import ColumnRule
from tabmill.tables.atomic import replacing
from tabmill.tables.cells import Cells

PLAIN_TEXT_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Profile:
    facts: dict[str, Any]
    """Ready for JSON."""

    def html(self) -> str:
        """One page that works offline."""
        return render("profile.html", facts=self.facts)

    def json(self) -> str:
        return json.dumps(self.facts, indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a name that ends in .html, or the facts to one that ends in .json."""
        destination = Path(path)
        view = {".html": self.html, ".htm": self.html, ".json": self.json}.get(
            destination.suffix.lower()
        )
        if view is None:
            raise InputError(
                f"A profile cannot be saved as {quoted(destination.name)}. "
                "End the name in .html or .json."
            )
        with replacing(destination) as temporary:
            temporary.write_bytes(view().encode())

    def __rich__(self) -> RenderableType:
        return profile_view(self.facts)

    def __str__(self) -> str:
        text = StringIO()
        Console(file=text, width=PLAIN_TEXT_WIDTH, color_system=None, force_jupyter=False).print(
            self
        )
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render("profile_card.html", facts=self.facts)


def profile(
    cells: Cells,
    *,
    rules: Mapping[str, ColumnRule] | None = None,
    target: str | None = None,
    against: Cells | None = None,
) -> Profile:
    return Profile(profile_facts(cells, rules or {}, target, against))
