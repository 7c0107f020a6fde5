"""The functions at the top of the package."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from tabmill.core import clock
from tabmill.core.errors import checks_keywords, warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.options import Balance, Related
from tabmill.schema.clean import clean
from tabmill.schema.file_style import in_style_of
from tabmill.schema.output_types import to_output_types
from tabmill.schema.rules import column_rules
from tabmill.tables.load import load_cells

if TYPE_CHECKING:
    from tabmill.model import Model
    from tabmill.recipe import Recipe
    from tabmill.report.profile import Profile
    from tabmill.steps import TaskName

ColumnRules = Mapping[str, Mapping[str, Any]]
Names = str | Sequence[str]


@checks_keywords
def read(
    data: Any,
    *,
    like: "Model | str | PathLike[str] | None" = None,
    columns: ColumnRules | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
) -> pl.DataFrame:
    """Read every data row and named column of a table, cleaned and typed.

    Parameters
    ----------
    data
        A file, a folder of parts, a database URL, a Polars or pandas frame, or a list of dicts.
    like
        A model, or its file. The columns that it uses are read as it reads them.
    columns
        For a column's name, a rule with any of the keys `kind`, `format`, `missing` and `merge`.
        It overrides what would be decided from the cells.
    sheet
        A workbook's sheet, by name or by number from 1.
    header
        The row that holds the column names, from 1; 0 if there is none. By default it is found.
    encoding
        The encoding of a text file that is not UTF-8, such as `"cp1252"`.
    query
        The `SELECT` statement that gives the rows of a database.
    table
        The table to read from a database.

    Returns
    -------
    polars.DataFrame
        Also for pandas input. Its `to_pandas()` needs pandas and pyarrow installed.

    Examples
    --------
    >>> tabmill.read([{"price": "$1,200.50"}, {"price": "$80.25"}])["price"].to_list()
    [1200.5, 80.25]
    """
    plan = None
    if like is not None:
        plan = (load(like) if isinstance(like, str | PathLike) else like).scorer.reading
    expected = plan.inputs if plan else tuple(columns or ())
    cells = load_cells(
        data,
        expected=expected,
        sheet=sheet,
        header=header,
        encoding=encoding,
        query=query,
        table=table,
    )
    if plan:
        cells, plan = in_style_of(cells, plan)
    cleaned = clean(cells, column_rules(columns), plan)
    lost = [
        Finding(FindingKind(repair.kind), repair.column, str(repair))
        for repair in cleaned.repairs
        if repair.kind.loses_value
    ]
    for finding in (*cells.notices, *cleaned.findings, *lost):
        warn(finding)
    return to_output_types(cleaned)


@checks_keywords
def train(
    data: Any,
    target: str | None = None,
    *,
    config: str | PathLike[str] | None = None,
    task: "TaskName" = None,
    metric: str | Callable[[Any, Any], float] | None = None,
    positive: Any = None,
    threshold: float | str | None = None,
    cost: Sequence[float] | str | None = None,
    keep: Names | None = None,
    drop: Names | None = None,
    protect: Names | None = None,
    monotone: Mapping[str, str] | Names | None = None,
    bins: Mapping[str, Sequence[Any]] | None = None,
    reasons: Mapping[str, str] | None = None,
    notes: str | None = None,
    kind: Mapping[str, str] | Names | None = None,
    format: Mapping[str, str] | Names | None = None,
    columns: ColumnRules | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    test: Any = None,
    time: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    related: Related | str | Sequence[Related | str | Mapping[str, Any]] | None = None,
    entity: Names | None = None,
    horizon: int | None = None,
    known: Names | None = None,
    holidays: str | None = None,
    segment: str | None = None,
    balance: Balance | None = None,
    learners: Any = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    recipe: "Recipe | Sequence[Any] | None" = None,
    like: "Model | str | PathLike[str] | None" = None,
    trials: int | None = None,
    max_latency: float | None = None,
    portable: bool | None = None,
    budget: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    resume: bool | None = None,
    output: str | PathLike[str] | None = None,
    report: str | PathLike[str] | None = None,
    validation_output: str | PathLike[str] | None = None,
) -> "Model":
    """Clean a table, search for a model of its `target` column, and validate it.

    An option that is None is not given: it comes from `config`, or is decided from the data.

    Parameters
    ----------
    data
        A file, a folder of parts, a database URL, a Polars or pandas frame, or a list of dicts.
    target
        The column to predict.
    config
        A TOML file whose keys are these options. Keywords win over it.
    task
        `"binary"`, `"multiclass"` or `"regression"`. By default it is inferred from the target.
    metric
        The score to report, such as `"roc_auc"`, `"f1"`, `"log_loss"`, `"rmse"` or `"mae"`. Or
        your own function of the truth and the predictions, which gives a loss: lower is better.
    positive
        Of two classes, the one to detect.
    threshold
        The probability from which the positive class is predicted, or a metric to maximise.
    cost
        The costs of a false positive and of a false negative, which set the threshold.
    keep
        Columns to use even if they would be set aside, as identifiers and leaks are.
    drop
        Columns not to use.
    protect
        Columns, such as sex or age, that are never a feature or a reason, and are always audited.
    monotone
        For a number's name, `"up"` or `"down"`: the one way that predictions may move as it rises.
    bins
        For a column of a scorecard, its bins: a number's edges, or a list of levels for each bin.
    reasons
        For a column's name, the words to give when it counts against a row.
    notes
        Your own account of the model, which its report records.
    kind
        For a column's name, what it holds, such as `{"zip": "code"}`.
    format
        For a column's name, a date layout such as `"%d/%m/%Y"`, or a number's decimal mark.
    columns
        For a column's name, a rule with any of the keys `kind`, `format`, `missing` and `merge`.
    sheet
        A workbook's sheet, by name or by number from 1.
    header
        The row that holds the column names, from 1; 0 if there is none. By default it is found.
    encoding
        The encoding of a text file that is not UTF-8, such as `"cp1252"`.
    query
        The `SELECT` statement that gives the rows of a database.
    table
        The table to read from a database.
    folds
        Cross-validate on this many folds.
    holdout
        Validate on this one share of the rows.
    test
        Rows that only judge the final model: a table, or a share of `data`.
    time
        The column by which to validate forward in time.
    group
        A column whose rows with one value stay in one fold.
    weight
        The column that says how much each row counts.
    related
        Other tables to join or aggregate, each as `Related(...)` or `"FILE:KEY=KEY"`.
    entity
        For a forecast, the columns that say which series a row belongs to.
    horizon
        Forecast this many periods ahead. It needs `time`.
    known
        For a forecast, the columns whose future values are known.
    holidays
        For a forecast, the region whose public holidays count, such as `"US"` or `"GB-ENG"`.
    segment
        Train a model for each value of this column.
    balance
        How to even out the classes of the training rows. By default only the threshold moves.
    learners
        The learners to try: `"all"`, or a list of names and scikit-learn estimators.
    settings
        For a learner's name, its hyperparameters, such as `{"lightgbm": {"num_leaves": 8}}`.
    recipe
        Steps to run after cleaning, learned afresh inside every fold.
    like
        A model, or its file. Its members are fitted again, with its options and no search.
    trials
        Tune the learners and the recipe jointly, for this many trials.
    max_latency
        The most microseconds that scoring one record may take.
    portable
        Use only the features and learners that `Model.export` can write as SQL and ONNX.
    budget
        The seconds to spend after reading. Without it, the work is fixed by the table's shape.
    seed
        The seed of the folds and the learners; 0 by default.
    threads
        The most cores to use.
    scheduler
        The address of a Dask scheduler, whose workers run the search.
    resume
        Go on from the finished trials of a killed run that had the same `output`.
    output
        Where to save the model.
    report
        Where to write the HTML report.
    validation_output
        Where to write `Model.validation_predictions`.

    Returns
    -------
    Model
        Its `summary` holds the validation score and the findings.

    Raises
    ------
    InputError
        If the data or an option cannot work.

    Examples
    --------
    >>> model = tabmill.train(homes, "price", learners=["linear"], folds=3)
    >>> model.summary["score"] < model.summary["baseline"]
    True
    """
    keywords = {name: value for name, value in locals().items() if name not in ("data", "config")}
    called = clock.now()
    from tabmill.training.config import options_from
    from tabmill.training.run import run

    return run(data, options_from(keywords, config), called=called).model


def load(path: str | PathLike[str]) -> "Model":
    """Open a saved model, without importing any training code.

    Parameters
    ----------
    path
        A file that `Model.save` or `tabmill train` wrote.

    Returns
    -------
    Model
        It predicts as the model that was saved.

    Examples
    --------
    >>> model.save("homes.tabmill")
    >>> tabmill.load("homes.tabmill").summary["target"]
    'price'
    """
    from tabmill.model import Model
    from tabmill.model.bundle import open_bundle

    return Model(open_bundle(path))


@checks_keywords
def profile(
    data: Any,
    target: str | None = None,
    *,
    against: Any = None,
    columns: ColumnRules | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
) -> "Profile":
    """Describe a table, problems first.

    Parameters
    ----------
    data
        A file, a folder of parts, a database URL, a Polars or pandas frame, or a list of dicts.
    target
        A column to show each of the others against.
    against
        A second table, to show which columns shifted in it.
    columns
        Rules for reading columns, as `read` takes.
    sheet
        A workbook's sheet, by name or by number from 1.
    header
        The row that holds the column names, from 1; 0 if there is none. By default it is found.
    encoding
        The encoding of a text file that is not UTF-8, such as `"cp1252"`.
    query
        The `SELECT` statement that gives the rows of a database.
    table
        The table to read from a database.

    Returns
    -------
    Profile
        Print it, show it in a notebook, `save` it as HTML or JSON, or read its `facts`.

    Examples
    --------
    >>> tabmill.profile(homes, target="price").save("homes.html")
    """
    from tabmill.report.profile import build_profile

    expected = [target] if target else ()
    cells = load_cells(
        data,
        expected=expected,
        sheet=sheet,
        header=header,
        encoding=encoding,
        query=query,
        table=table,
    )
    other = None if against is None else load_cells(against, encoding=encoding)
    return build_profile(cells, rules=column_rules(columns), target=target, against=other)
