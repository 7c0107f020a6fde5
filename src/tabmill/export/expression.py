"""The few primitives in which a model is described for export.

An `Expr` stands for a matrix of doubles with a row for each scored row, and NaN for missing.
NumPy's functions and operators work on it, so most scoring code describes itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

LEAST_EXPONENT = -600.0
"""PostgreSQL raises an error where a result rounds to zero."""

NEARLY_ZERO = 1e-5


class Primitive(Enum):
    """Each acts cell by cell unless it says otherwise. A missing cell meets no comparison."""

    INPUT = auto()
    """`data` is an `Input`."""

    CONSTANT = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    POWER = auto()
    MAXIMUM = auto()
    """Like `MINIMUM`, only of cells that are never missing."""

    MINIMUM = auto()
    ABS = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    SIN = auto()
    TANH = auto()
    FLOOR = auto()
    SINGLE = auto()
    """The nearest float32."""

    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    IS_MISSING = auto()
    AND = auto()
    OR = auto()
    WHERE = auto()
    COALESCE = auto()

    STACK = auto()
    """The arguments side by side."""

    TAKE = auto()
    """The columns at the positions `data`."""

    PRODUCT = auto()
    """The matrix product with `data`."""

    GREATEST = auto()
    """Of each row."""

    LOOKUP = auto()
    """`data` is a key, and a row of values for each of its positions."""

    TREES = auto()
    """The sums of the leaves that a row reaches in `data`, a `TreeArrays`."""


P = Primitive
CONDITIONS = frozenset({P.LESS, P.AT_MOST, P.EQUAL, P.IS_MISSING, P.AND, P.OR})


class Expr(NDArrayOperatorsMixin):
    __slots__ = ("args", "complete", "data", "is_shown", "name", "primitive", "width")

    def __init__(
        self,
        primitive: Primitive,
        args: Sequence["Expr"] = (),
        data: Any = None,
        *,
        width: int | None = None,
        complete: bool | None = None,
    ) -> None:
        """It is `complete` if no cell can be missing."""
        self.primitive, self.args, self.data = primitive, tuple(args), data
        self.width: int = max((arg.width for arg in args), default=1) if width is None else width
        self.complete: bool = all(arg.complete for arg in args) if complete is None else complete
        self.name: str | None = None
        self.is_shown = False

    __hash__ = object.__hash__

    def named(self, name: str, *, shown: bool = False) -> "Expr":
        """A writer may use the name, and gives what is `shown` a column or a cell of its own."""
        self.name, self.is_shown = name if shown else self.name or name, self.is_shown or shown
        return self

    @property
    def shape(self) -> tuple[None, int]:
        return None, self.width

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **_: Any) -> "Expr":
        return UFUNCS[ufunc](*args)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> "Expr":
        return where(*args) if function is np.where else NotImplemented

    def __getitem__(self, index: tuple[slice, Any]) -> "Expr":
        positions = np.arange(self.width)[index[1]]
        return Expr(P.TAKE, [self], positions, width=len(positions))

    def astype(self, _: type) -> "Expr":
        return self

    def sum(self, **_: Any) -> "Expr":
        return product(self, np.ones((self.width, 1)))

    def mean(self, **_: Any) -> "Expr":
        return self.sum() / self.width

    def max(self, **_: Any) -> "Expr":
        return Expr(P.GREATEST, [self], width=1)

    def clip(self, low: float, high: float) -> "Expr":
        if self.complete:
            return minimum(maximum(self, low), high)
        return where(self < low, low, where(self > high, high, self))

    def single(self) -> "Expr":
        return Expr(P.SINGLE, [self])


def walk(roots: Iterable[Expr], given: Iterable[Expr] = ()) -> Iterator[Expr]:
    """Each expression once, after its arguments, but for those that are `given`."""
    seen = set(given)
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((arg, False) for arg in reversed(node.args))]


def traced(function: Callable[..., Any], *arguments: Any) -> Expr:
    """What a function that was written for arrays makes of expressions."""
    return function(*arguments)


def as_expr(value: Any) -> Expr:
    """Numbers become a constant, and a condition 1 or 0."""
    if isinstance(value, Expr):
        return where(value, 1.0, 0.0) if value.primitive in CONDITIONS else value
    values = np.ravel(value).astype(np.float64)
    return Expr(P.CONSTANT, (), values, width=len(values), complete=not np.isnan(values).any())


def where(condition: Expr, then: Any, otherwise: Any) -> Expr:
    return Expr(P.WHERE, [condition, as_expr(then), as_expr(otherwise)])


def coalesce(value: Expr, filler: float) -> Expr:
    return value if value.complete else Expr(P.COALESCE, [value, as_expr(filler)], complete=True)


def only_if(condition: Expr, value: Expr) -> Expr:
    """Missing elsewhere. A database raises an error where NumPy would give NaN or infinity."""
    return where(condition, value, np.nan)


def stack(parts: Sequence[Expr]) -> Expr:
    if len(parts) == 1:
        return parts[0]
    return Expr(P.STACK, parts, width=sum(part.width for part in parts))


def product(values: Expr, weights: np.ndarray) -> Expr:
    return Expr(P.PRODUCT, [values], np.asarray(weights, np.float64), width=weights.shape[1])


def _plain(primitive: Primitive) -> Callable[..., Expr]:
    def apply(*args: Any) -> Expr:
        complete = True if primitive in CONDITIONS else None
        return Expr(primitive, list(map(as_expr, args)), complete=complete)

    return apply


def _unless_neutral(primitive: Primitive, neutral: float) -> Callable[[Any, Any], Expr]:
    def apply(left: Any, right: Any) -> Expr:
        left, right = as_expr(left), as_expr(right)
        sides = [(left, right), (right, left)][: 1 + (primitive in (P.ADD, P.MULTIPLY))]
        for kept, other in sides:
            is_constant = other.primitive is P.CONSTANT and other.width <= kept.width
            if is_constant and (other.data == neutral).all():
                return kept
        return Expr(primitive, [left, right])

    return apply


def _extreme(primitive: Primitive, loses: np.ufunc) -> Callable[[Any, Any], Expr]:
    def apply(left: Any, right: Any) -> Expr:
        left, right = as_expr(left), as_expr(right)
        if left.complete and right.complete:
            return Expr(primitive, [left, right])
        takes_right = loses(left, right)
        return where(takes_right if right.complete else takes_right | np.isnan(right), right, left)

    return apply


def _power(base: Any, exponent: Any) -> Expr:
    is_square = not isinstance(exponent, Expr) and exponent == 2
    return base * base if is_square else _plain(P.POWER)(base, exponent)


def _log1p(value: Expr) -> Expr:
    rounded = value + 1
    return np.log(rounded) - (rounded - 1 - value) / rounded


def _rint(value: Expr) -> Expr:
    up = np.floor(value + 0.5)
    return where(up - value == 0.5, 2 * np.floor(up / 2), up)


maximum, minimum = _extreme(P.MAXIMUM, np.less), _extreme(P.MINIMUM, np.greater)

UFUNCS: dict[np.ufunc, Callable[..., Expr]] = {
    np.add: _unless_neutral(P.ADD, 0),
    np.subtract: _unless_neutral(P.SUBTRACT, 0),
    np.multiply: _unless_neutral(P.MULTIPLY, 1),
    np.divide: _unless_neutral(P.DIVIDE, 1),
    np.negative: lambda x: 0 - x,
    np.power: _power,
    np.matmul: product,
    np.maximum: maximum,
    np.minimum: minimum,
    np.absolute: _plain(P.ABS),
    np.sign: lambda x: where(x > 0, 1, where(x < 0, -1, x)),
    np.exp: lambda x: _plain(P.EXP)(maximum(x, LEAST_EXPONENT)),
    np.expm1: lambda x: where(abs(x) < NEARLY_ZERO, x + x * x / 2, np.exp(x) - 1),
    np.log: _plain(P.LOG),
    np.log10: lambda x: np.log(x) / np.log(10),
    np.log1p: _log1p,
    np.sqrt: _plain(P.SQRT),
    np.sin: _plain(P.SIN),
    np.cos: lambda x: np.sin(x + np.pi / 2),
    np.tanh: _plain(P.TANH),
    np.floor: _plain(P.FLOOR),
    np.ceil: lambda x: -np.floor(-x),
    np.rint: _rint,
    np.floor_divide: lambda a, b: np.floor(a / b),
    np.remainder: lambda a, b: a - b * (a // b),
    np.less: _plain(P.LESS),
    np.less_equal: _plain(P.AT_MOST),
    np.greater: lambda a, b: _plain(P.LESS)(b, a),
    np.greater_equal: lambda a, b: _plain(P.AT_MOST)(b, a),
    np.equal: _plain(P.EQUAL),
    np.not_equal: lambda a, b: np.less(a, b) | np.greater(a, b),
    np.isnan: _plain(P.IS_MISSING),
    np.bitwise_and: lambda a, b: Expr(P.AND, [a, b]),
    np.bitwise_or: lambda a, b: a if b is np.False_ else Expr(P.OR, [a, b]),
}
