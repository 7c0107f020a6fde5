"""The keys of `Profile.facts`."""

from typing import NotRequired, TypedDict

from tabmill.core.findings import FindingData
from tabmill.facts.distribution import Distribution
from tabmill.facts.summary import RepairRow
from tabmill.facts.values import ClassLabel, Number


class RepairWithExamples(RepairRow):
    examples: list[str]


class ColumnProfile(Distribution):
    name: str
    uninformative: str | None
    """Why it is of no use to a model."""

    repairs: list[RepairWithExamples]


class MissingShare(TypedDict):
    column: str
    share: float


class MissingInRows(TypedDict):
    """How many rows lack from `fewest` to `most` cells."""

    fewest: int
    most: int
    rows: int


class MissingTogether(TypedDict):
    columns: list[str]
    rows: int
    """How many lack all of the columns."""


class MissingValues(TypedDict):
    cells: int
    by_column: list[MissingShare]
    by_row: list[MissingInRows]
    together: list[MissingTogether]


class AssociatedPair(TypedDict):
    columns: list[str]
    value: float
    measure: str


class Associations(TypedDict):
    """Measured on a sample of `rows` rows and `compared` columns."""

    rows: int
    compared: int
    left_out: int
    strong_pairs: int
    pairs: list[AssociatedPair]
    """The strongest of the strong pairs."""

    columns: list[str]
    """The most associated ones, which `matrix` holds."""

    matrix: list[list[Number]]


class PrincipalComponents(TypedDict):
    """Measured on a sample of `rows` rows and `columns` numeric columns."""

    rows: int
    columns: int
    left_out: int
    variance_kept: list[float]
    """The share that the first component keeps, then the first two, and so on."""

    components_for_90_percent: int


class ClassShare(TypedDict):
    label: ClassLabel
    rows: int
    share: float


class TargetClasses(TypedDict, total=False):
    classes: list[ClassShare]
    """The commonest first."""

    labels: list[ClassLabel]
    """The classes whose shares are a group's `means`."""


class GroupMeans(TypedDict):
    """The target's mean, or the share of each of its `labels`, in one range or level."""

    group: str
    rows: int
    means: list[Number]


class ColumnAlone(TypedDict):
    """How well one column predicts the target."""

    column: str
    score: Number
    groups: NotRequired[list[GroupMeans]]


class AgainstTarget(TargetClasses):
    name: str
    task: str
    rows: int
    """Those that have a target."""

    measure: str
    """The metric of each column's score."""

    grouped_rows: int
    columns: list[ColumnAlone]
    leaks: list[str]


class GroupShares(TypedDict):
    """The share of one range or level, in the profiled table and in the other."""

    group: str
    before: Number
    now: Number


class ShiftedColumn(TypedDict):
    column: str
    size: Number
    description: str
    examples: list[str]
    groups: NotRequired[list[GroupShares]]


class AgainstFile(TypedDict):
    name: str
    rows: int
    represented: bool | None
    """None if there are too few rows to tell."""

    verdict: str
    shifted: list[ShiftedColumn]
    absent_columns: list[str]
    extra_columns: list[str]


class ProfileFacts(TypedDict):
    problems: list[FindingData]
    """The gravest first."""

    name: str
    rows: int
    repeated_rows: int
    columns: list[ColumnProfile]
    missing: MissingValues
    associations: Associations | None
    pca: PrincipalComponents | None
    target: AgainstTarget | None
    against: AgainstFile | None
