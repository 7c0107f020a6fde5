"""A profile in the terminal. Every string becomes a `Text`, in which markup means nothing."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tabmill.core.display import percent, shortened, visible
from tabmill.core.errors import counted, listed, quoted
from tabmill.facts.profile import AgainstTarget, ColumnProfile, MissingValues, ProfileFacts
from tabmill.report.wording import in_brief, metric_name, score, sparkline

MOST_COLUMNS = 100
MOST_LINES = 15
LONGEST_NAME = 80


def profile_view(facts: ProfileFacts) -> RenderableType:
    size = f"{counted(facts['rows'], 'row')}, {counted(len(facts['columns']), 'column')}"
    parts: list[RenderableType] = [_text(f"{facts['name']}: {size}", "bold")]
    problems = [problem["message"] for problem in facts["problems"]]
    target, against = facts["target"], facts["against"]
    sections = {
        "Problems": _points(problems or ["None found."], MOST_COLUMNS),
        "Against the other file": _points([against["verdict"]] if against else []),
        "Columns": _columns(facts),
        "Repairs": _points(_repairs(facts["columns"])),
        "Target": _points(_target(target) if target else []),
        "Missing values": _points(_missing(facts["missing"], facts["rows"])),
        "Structure": _points(_structure(facts)),
    }
    for heading, section in sections.items():
        if section:
            parts += [Text(), Text(heading, "bold"), section]
    return Group(*parts)


def _text(words: str, style: str = "") -> Text:
    return Text(visible(words), style)


def _points(sentences: Iterable[str], most: int = MOST_LINES) -> Table | None:
    every = list(sentences)
    if len(every) > most:
        every[most:] = [f"and {len(every) - most:,} more; -o profile.json holds them all"]
    grid = Table.grid("", "", padding=(0, 1))
    grid.columns[1].overflow = "fold"
    for sentence in every:
        grid.add_row("•", _text(sentence))
    return grid if every else None


def _columns(facts: ProfileFacts) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("column", overflow="fold", max_width=32)
    table.add_column("kind", no_wrap=True)
    for heading in ("missing", "distinct"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("shape", no_wrap=True)
    table.add_column("values", overflow="fold")
    for column in facts["columns"][:MOST_COLUMNS]:
        table.add_row(
            _text(shortened(column["name"], LONGEST_NAME)),
            column["kind"],
            percent(column["missing_share"]) if column["missing"] else "",
            f"{column['distinct']:,}",
            Text(sparkline(column), "blue"),
            _text(in_brief(column)),
        )
    if (more := len(facts["columns"]) - MOST_COLUMNS) > 0:
        table.caption = f"and {counted(more, 'more column')}; -o profile.html shows them all"
    return table


def _repairs(columns: Sequence[ColumnProfile]) -> Iterator[str]:
    for column in columns:
        for repair in column["repairs"]:
            cells = counted(repair["count"], "cell")
            yield f"{quoted(column['name'])}: {cells} {repair['description']}"


def _target(target: AgainstTarget) -> Iterator[str]:
    if classes := target.get("classes"):
        shares = (f"{quoted(c['label'])} {percent(c['share'])}" for c in classes[:MOST_LINES])
        yield f"Classes of {quoted(target['name'])}: {', '.join(shares)}"
    for column in target["columns"][: MOST_LINES - 1]:
        alone = f"{metric_name(target['measure'])} {score(column['score'])}"
        yield f"{quoted(column['column'])} alone: {alone}"


def _missing(missing: MissingValues, rows: int) -> Iterator[str]:
    if missing["cells"]:
        gappy = sum(run["rows"] for run in missing["by_row"] if run["fewest"])
        yield (
            f"{counted(missing['cells'], 'cell')} in {counted(len(missing['by_column']), 'column')}"
            f" and {counted(gappy, 'row')} ({percent(gappy / rows)} of rows)"
        )
    for group in missing["together"]:
        yield f"Missing together in {counted(group['rows'], 'row')}: {listed(group['columns'])}"


def _structure(facts: ProfileFacts) -> Iterator[str]:
    if pca := facts["pca"]:
        yield (
            f"{counted(pca['components_for_90_percent'], 'principal component')} can keep 90% of "
            f"the variance of {counted(pca['columns'], 'numeric column')}"
        )
    for pair in facts["associations"]["pairs"] if facts["associations"] else ():
        yield f"{' and '.join(map(quoted, pair['columns']))}: {pair['measure']} {pair['value']:.2f}"
