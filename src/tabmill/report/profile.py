"""A table's profile: one set of facts, shown in the terminal, as a page or as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from io import StringIO
from os import PathLike
from pathlib import Path

from rich.console import Console, RenderableType

from tabmill.core.errors import InputError, quoted
from tabmill.facts.profile import ProfileFacts
from tabmill.report.page import render
from tabmill.report.profile_facts import profile_facts
from tabmill.report.profile_terminal import profile_view
from tabmill.schema.cleaned import ColumnRule
from tabmill.tables.atomic import replacing
from tabmill.tables.cells import Cells

PLAIN_TEXT_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Profile:
    """A description of a table: its problems, its columns, and how they go together.

    `tabmill.profile` makes one. Printing it gives a summary, and a notebook shows it as a card.

    Attributes
    ----------
    facts : dict
        Everything that the views show, in the types of JSON. The keys are `name`, `rows`,
        `repeated_rows`, `problems`, `columns`, `missing`, `associations`, `pca`, `target` and
        `against`. The last four are None where they were not asked for or cannot be measured.

    Examples
    --------
    >>> import tabmill
    >>> profile = tabmill.profile({"age": [31, 45, None], "city": ["Oslo", "Rome", "Oslo"]})
    >>> [(column["name"], column["kind"]) for column in profile.facts["columns"]]
    [('age', 'number'), ('city', 'category')]
    """

    facts: ProfileFacts

    def html(self) -> str:
        """Render the profile as one web page.

        Returns
        -------
        str
            A whole HTML document. It holds its own scripts and styles, so it works offline.

        Examples
        --------
        >>> import tabmill
        >>> page = tabmill.profile({"age": [31, 45, 52]}).html()
        >>> "age" in page
        True
        """
        return render("profile.html", facts=self.facts)

    def json(self) -> str:
        """Write `facts` as JSON text.

        Returns
        -------
        str
            Indented JSON, with null for any number that is not finite.

        Examples
        --------
        >>> import json, tabmill
        >>> json.loads(tabmill.profile({"age": [31, 45, 52]}).json())["rows"]
        3
        """
        return json.dumps(self.facts, indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page or the facts to a file, in UTF-8.

        Parameters
        ----------
        path : str or path-like
            A name that ends in `.html` or `.htm` for the page, or in `.json` for the facts.
            A file that is already there is replaced, once the new one is whole.

        Raises
        ------
        InputError
            If the name has another ending, or the file cannot be written.

        Examples
        --------
        >>> import tabmill
        >>> tabmill.profile({"age": [31, 45, 52]}).save("profile.html")
        """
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
        console = Console(file=text, width=PLAIN_TEXT_WIDTH, color_system=None, force_jupyter=False)
        console.print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render("profile_card.html", facts=self.facts)


def build_profile(
    cells: Cells,
    *,
    rules: Mapping[str, ColumnRule] | None = None,
    target: str | None = None,
    against: Cells | None = None,
) -> Profile:
    """Describe loaded cells, and compare them with a `target` column or another table."""
    return Profile(profile_facts(cells, rules or {}, target, against))
