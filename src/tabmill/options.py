"""The options of `train`: one list for the command, the function and the config file."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from tabmill.core.errors import InputError, quoted
from tabmill.core.tasks import Task
from tabmill.kinds import Kind
from tabmill.ranges import Choice, Search

ROLES = ("target", "time", "group", "weight", "segment")
"""The options that each name one column."""

Balance = Literal["weights", "undersample", "oversample", "smote"]
Direction = Literal["up", "down"]
Share = Annotated[float, Meta(gt=0, lt=1)]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]


def flag(name: str) -> str:
    """An option as the command spells it."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, eq=False)
class Related:
    """Another table, and how its rows belong to the main table's.

    Examples
    --------
    >>> towns = pl.DataFrame({"town": ["north", "south"], "schools": [12, 5]})
    >>> related = tabmill.Related(towns, on="town", name="towns")
    >>> joined = tabmill.train(homes, "price", related=[related], learners=["linear"], folds=3)
    """

    data: Any
    """A path, a frame or a list of dicts."""

    on: str | list[str] | dict[str, str]
    """Key columns: names that both tables share, or `{main table's name: this table's name}`."""

    name: str | None = None
    """What its features are called after; by default the file's name."""

    time: str | dict[str, str] | Literal[False] | None = None
    """The dates that decide which rows are earlier, given like `on`. False counts every row."""


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The checked options of a training run. `tabmill.train` documents each one."""

    target: str
    task: Task | None = None
    metric: Any = None
    positive: Any = None
    threshold: float | str | None = None
    cost: tuple[Positive, Positive] | None = None

    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    kind: dict[str, Kind] = {}
    format: dict[str, str] = {}
    columns: dict[str, dict[str, Any]] = {}

    protect: tuple[str, ...] = ()
    monotone: dict[str, Direction] = {}
    bins: dict[str, list[Any]] = {}
    reasons: dict[str, str] = {}
    notes: str | None = None

    sheet: str | int | None = None
    header: Annotated[int, Meta(ge=0)] | None = None
    encoding: str | None = None
    query: str | None = None
    table: str | None = None

    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    holdout: Share | None = None
    test: Any = None
    time: str | None = None
    group: str | None = None
    weight: str | None = None

    related: tuple[Any, ...] = ()
    entity: tuple[str, ...] = ()
    horizon: Count | None = None
    known: tuple[str, ...] = ()
    holidays: str | None = None

    segment: str | None = None
    balance: Balance | None = None
    learners: tuple[Any, ...] = ()
    settings: dict[str, dict[str, Any]] = {}
    recipe: Any = None
    like: Any = None
    trials: Count | None = None
    max_latency: Positive | None = None
    portable: bool = False

    budget: Positive | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    threads: Count | None = None
    scheduler: str | None = None
    resume: bool = False

    output: Any = None
    report: Any = None
    validation_output: Any = None

    def gives(self, name: str) -> bool:
        """Whether the user gave this option."""
        value = getattr(self, name)
        return bool(value) if isinstance(value, tuple | dict | bool) else value is not None

    @property
    def is_tuned(self) -> bool:
        given = [value for settings in self.settings.values() for value in settings.values()]
        marked = any(isinstance(value, Choice | Search) for value in given)
        return bool(self.trials or marked or (self.recipe and self.recipe.is_tuned))

    @property
    def is_automatic(self) -> bool:
        """Whether the learners and their settings are all left to the search."""
        return not (self.learners or self.settings or self.is_tuned)

    @property
    def outputs(self) -> list[Any]:
        """The files that a run writes."""
        return [path for path in (self.output, self.report, self.validation_output) if path]

    @property
    def inputs(self) -> list[Any]:
        """What a run reads besides its table."""
        return [self.test, self.like and self.like.source, *(own.data for own in self.related)]


def refuse_double_roles(options: Options) -> None:
    roles = [(name, getattr(options, name)) for name in ROLES if getattr(options, name)]
    many = ("keep", "entity", "monotone", "bins")
    roles += [(name, column) for name in many for column in getattr(options, name)]
    barred = {options.target: "target"} | dict.fromkeys(options.drop, "drop")
    for name, column in [*roles, *(("protect", c) for c in options.protect if c == options.target)]:
        is_protected = column in options.protect and name not in ("protect", "group", "weight")
        other = "protect" if is_protected else barred.get(column, name)
        if other != name:
            raise InputError(
                f"{quoted(column)} is given to both {flag(name)} and {flag(other)}. Remove one."
            )
