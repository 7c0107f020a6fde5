"""The values that a parameter may take, and those that tuning tries."""

from dataclasses import dataclass
from typing import Any

from tabmill.core.errors import InputError


@dataclass(frozen=True)
class Between:
    """Annotates a parameter with its valid range, ends included. None leaves an end open."""

    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Search:
    """A range to search: of whole numbers if both ends are `int`."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Choice:
    """Values to search among. With none, the parameter's own range is searched."""

    options: tuple[Any, ...] = ()


def tune(
    *options: Any, low: float | None = None, high: float | None = None, log: bool = False
) -> Any:
    """Leave a parameter or a step of a recipe, or a learner's setting, to the search.

    With no arguments, the step's own range for the parameter is searched.

    Parameters
    ----------
    *options
        Values to choose among. In place of a step, `tune(a, b)` chooses between steps and
        `tune(a, None)` decides whether `a` runs.
    low, high
        The ends of a range to search: of whole numbers if both are `int`.
    log
        Search the range on a logarithmic scale.

    Returns
    -------
    Choice or Search
        A marker that `tabmill.train` replaces by each value that it tries.

    Examples
    --------
    >>> fill = steps.Impute(strategy=tabmill.tune("mean", "median"))
    >>> group = steps.GroupRare(min_share=tabmill.tune(low=0.01, high=0.1, log=True))
    >>> tabmill.Recipe([fill, tabmill.tune(group, None)]).is_tuned
    True
    """
    if low is None and high is None:
        return Choice(options)
    if options or low is None or high is None or low >= high or (log and low <= 0):
        raise InputError(
            "tune() takes either values to choose from, or low= and high= with low below high "
            "(and above 0 with log=True)."
        )
    return Search(low, high, log)
