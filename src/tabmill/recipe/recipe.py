"""Steps in a row, as one scikit-learn transformer."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import reduce
from typing import Any, Self, TypeVar, overload

from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.plan.plan import Plan
from tabmill.ranges import Choice
from tabmill.recipe.config import entries_from_tables, entry_to_table
from tabmill.recipe.entries import (
    Choose,
    Slot,
    open_parameters,
    parameters_of,
    resolve_entry,
    slots_of,
)
from tabmill.recipe.foreign import Apply, as_step, title_of
from tabmill.steps.machinery.base import RowStep, Step
from tabmill.steps.machinery.estimator import BaseTransformer
from tabmill.steps.machinery.learned import Learned, LearnedByStep, Prepared
from tabmill.steps.machinery.training import Training

Part = TypeVar("Part", bound=BaseTransformer)


class Recipe(BaseTransformer):
    """Steps that run in order, each on what the one before it gave, as one transformer.

    Like a scikit-learn `Pipeline`, it has a length and can be indexed by position, name or slice.

    Parameters
    ----------
    steps
        Each entry is a step, a scikit-learn transformer, an imbalanced-learn sampler, a function
        from a frame to a frame, another recipe, `tune(...)` of those, or a pair of a name and any
        of these.

    Examples
    --------
    >>> recipe = tabmill.Recipe([steps.Impute(), steps.EncodeOneHot()]).fit(homes)
    >>> recipe.transform(homes).columns
    ['area', 'town_north', 'town_south', 'price']
    >>> recipe["impute"].learned_["column"].to_list()
    ['area', 'town', 'price']
    >>> recipe[:1].transform(homes).columns
    ['area', 'town', 'price']
    """

    def __init__(self, steps: Sequence[Any] = ()) -> None:
        self.steps = steps

    def __len__(self) -> int:
        return len(self.steps)

    def __bool__(self) -> bool:
        """An empty recipe is still a recipe."""
        return True

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, key: slice) -> "Recipe": ...

    @overload
    def __getitem__(self, key: int | str) -> Any: ...

    def __getitem__(self, key: int | str | slice) -> Any:
        """Get an entry by position or name, or a slice as a recipe; fitted if this recipe is."""
        slots = slots_of(self.steps)
        if isinstance(key, str):
            named = self.named_steps
            if key not in named:
                raise KeyError(_no_such_step(key, named))
            return named[key]
        if not isinstance(key, slice):
            return self._entry_at(range(len(slots))[key], slots)
        start, stop, stride = key.indices(len(slots))
        if stride != 1:
            raise InputError("A slice of a recipe must keep its steps together and in order.")
        part = _keeping_names([(slot.name, slot.entry) for slot in slots[start:stop]])
        if not self._has_fitted_entries():
            return part.set_output(transform=getattr(self, "_output", None))
        return self._as_fitted(part, self._learned_by(slots[start:stop]), slots[:start])

    @property
    def named_steps(self) -> Bunch:
        """Each entry by name, and each alternative within `tune(a, b)`.

        In a fitted recipe they are fitted copies. To change a step, call the recipe's `set_params`.
        """
        if not self._has_fitted_entries():
            return Bunch(**self._entries_by_name())
        slots = slots_of(self.steps)
        return Bunch(**{slot.name: self._entry_at(at, slots) for at, slot in enumerate(slots)})

    def _entries_by_name(self) -> dict[str, Any]:
        slots = slots_of(self.steps)
        options = {name: step for slot in slots for name, step in slot.options.items() if name}
        return {slot.name: slot.entry for slot in slots} | options

    def _entry_at(self, position: int, slots: Sequence[Slot]) -> Any:
        name, entry, options = slot = slots[position]
        if not self._has_fitted_entries() or None in options:
            return entry
        part = entry if isinstance(entry, Recipe) else as_step(entry)
        own = [(path.removeprefix(f"{name}__"), one) for path, one in self._learned_by([slot])]
        return self._as_fitted(copy(part), own, slots[:position])

    def _learned_by(self, slots: Sequence[Slot]) -> LearnedByStep:
        """A nested recipe's steps are named `outer__inner`."""
        prefixes = tuple(f"{slot.name}__" for slot in slots)
        return [pair for pair in self._learned_by_step if f"{pair[0]}__".startswith(prefixes)]

    def _as_fitted(self, part: Part, own: LearnedByStep, earlier: Sequence[Slot]) -> Part:
        """Give a part of this recipe what it learned, on the columns that `earlier` steps gave."""
        inputs = _chained(self.plan_.inputs, self._learned_by(earlier)).outputs
        part._set_fitted(_chained(inputs, own), own, hasattr(self, "feature_names_in_"))
        return part.set_output(transform=getattr(self, "_output", None))

    def _set_fitted(self, plan: Plan, learned_by_step: LearnedByStep, has_names: bool) -> None:
        super()._set_fitted(plan, learned_by_step, has_names)
        self._fitted_entries: list[Any] | None = list(self.steps)

    def _has_fitted_entries(self) -> bool:
        """Whether what was learned still belongs to the entries, which may change after `fit`."""
        return getattr(self, "_fitted_entries", None) == list(self.steps)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the recipe's parameters.

        Parameters
        ----------
        deep
            Also give each entry by name, and its parameters as `name__parameter`.

        Returns
        -------
        dict
            What `set_params` takes.
        """
        found: dict[str, Any] = {"steps": self.steps}
        if deep and isinstance(self.steps, list | tuple):
            for name, step in self._entries_by_name().items():
                found[name] = step
                found.update({f"{name}__{key}": v for key, v in parameters_of(step).items()})
        return found

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters of steps, or replace entries.

        Parameters
        ----------
        **parameters
            `name__parameter=value` sets a step's parameter, and `name=step` replaces an entry.

        Returns
        -------
        Self
            This recipe.

        Examples
        --------
        >>> tabmill.Recipe([steps.Impute()]).set_params(impute__strategy="mean")[0]
        Impute(strategy='mean')
        """
        if parameters:
            self._fitted_entries = None
        self.steps = parameters.pop("steps", self.steps)
        for name in [key for key in parameters if "__" not in key]:
            slots = {slot.name: slot.entry for slot in slots_of(self.steps)}
            _step_called(name, slots)
            self.steps = list({**slots, name: parameters.pop(name)}.items())
        for key, value in parameters.items():
            name, _, parameter = key.partition("__")
            step = _step_called(name, self._entries_by_name())
            if parameter not in (known := parameters_of(step)):
                hint = suggestion(parameter, known) if known else "It has none."
                raise InputError(f"{title_of(step)} has no parameter {quoted(parameter)}. {hint}")
            step.set_params(**{parameter: value})
        return self

    def _possible_steps(self) -> Iterator[Step]:
        for slot in slots_of(self.steps):
            for entry in slot.options.values():
                if isinstance(entry, Recipe):
                    yield from entry._possible_steps()
                elif entry is not None:
                    yield as_step(entry)

    @property
    def is_tuned(self) -> bool:
        """Whether any step or parameter is left to `tune`."""
        return any(
            isinstance(slot.entry, Choice)
            or (
                slot.entry.is_tuned
                if isinstance(slot.entry, Recipe)
                else open_parameters(slot.entry)
            )
            for slot in slots_of(self.steps)
        )

    @property
    def resamples(self) -> bool:
        """Whether any step that may run changes the training rows."""
        return any(isinstance(step, RowStep) for step in self._possible_steps())

    @property
    def needs_target(self) -> bool:  # type: ignore[override]
        return any(step.needs_target for step in self._possible_steps())

    def wants_target(self) -> bool:
        return any(step.wants_target() for step in self._possible_steps())

    def foreign(self) -> list[str]:
        """Name the user's own functions and transformers, which a model file cannot hold."""
        wrappers = [step for step in self._possible_steps() if isinstance(step, Apply)]
        return list(dict.fromkeys(title_of(step.using) for step in wrappers))

    def resolved(self, choose: Choose) -> "Recipe":
        """The fixed recipe in which `choose(name, space)` has settled each `tune(...)` reached.

        Alternative steps are offered by name, with None for running none of them.
        """
        entries = []
        for slot in slots_of(self.steps):
            names = tuple(slot.options)
            name = choose(slot.name, Choice(names)) if len(names) > 1 else names[0]
            if name is not None:
                entries.append((name, _resolved(name, slot.options[name], choose)))
        return _keeping_names(entries)

    def stages(self) -> list[tuple[str, Step]]:
        """The steps of a fixed recipe, in order and by name."""
        stages: list[tuple[str, Step]] = []
        for name, entry, options in slots_of(self.steps):
            if isinstance(entry, Choice):
                raise InputError(
                    f"tune(...) in place of the step {quoted(name)} is searched only by "
                    "tabmill.train(recipe=...). To use the recipe on its own, give one step."
                )
            if isinstance(entry, Recipe):
                stages += [(f"{name}__{inner}", step) for inner, step in entry.stages()]
            elif None not in options:
                stages.append((name, as_step(entry)))
        return stages

    def prepare(self, training: Training) -> Prepared:
        return _prepared(self.stages(), training)

    def learn_plan(self, training: Training) -> tuple[Plan, LearnedByStep]:
        stages = self.stages()
        plan, training, learned_by_step = _prepared(stages[:-1], training)
        for name, step in stages[-1:]:
            last, learned = step.learn_plan(training)
            plan, learned_by_step = plan.then(last), [*learned_by_step, *_under(name, learned)]
        return plan, learned_by_step

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        for name, step in self.stages():
            if isinstance(step, RowStep):
                raise InputError(
                    f"The step {quoted(name)} changes the rows, and fit_transform cannot change y "
                    "to match. Call fit_resample(X, y), or pass the recipe to tabmill.train."
                )
        return super().fit_transform(X, y, sample_weight, groups)

    # imbalanced-learn's pipeline refuses a transformer that also has this method.
    @available_if(lambda recipe: recipe.resamples)
    def fit_resample(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Any, ...]:
        """Fit, and give the rows to train on. Only a recipe with a row step has this method.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        tuple
            The rows and their targets, and their weights if any were given.
        """
        return self._fit_resample(X, y, sample_weight, groups)

    def to_config(self) -> list[dict[str, Any]]:
        """Write the recipe as plain data. Only tabmill's own steps have such a form.

        Returns
        -------
        list of dict
            The `[[recipe]]` tables of a config file.

        Examples
        --------
        >>> tabmill.Recipe([steps.Impute(strategy="mean")]).to_config()
        [{'step': 'Impute', 'strategy': 'mean'}]
        """
        return [entry_to_table(entry, Recipe) for entry in self.steps]

    @classmethod
    def from_config(cls, tables: Sequence[Mapping[str, Any]]) -> Self:
        """Make a recipe from what `to_config` gives.

        Parameters
        ----------
        tables
            The `[[recipe]]` tables of a config file.

        Returns
        -------
        Recipe
            Not fitted.

        Examples
        --------
        >>> tabmill.Recipe.from_config([{"step": "Impute", "strategy": "mean"}])
        Recipe(steps=[Impute(strategy='mean')])
        """
        return cls(entries_from_tables(tables, cls))


def _step_called(name: str, named: Mapping[str, Any]) -> Any:
    if name not in named:
        raise InputError(_no_such_step(name, named))
    return named[name]


def _no_such_step(name: str, named: Mapping[str, Any]) -> str:
    return f"The recipe has no step {quoted(name)}. {suggestion(name, named)}"


def _keeping_names(entries: Sequence[tuple[str, Any]]) -> Recipe:
    """A recipe of these entries, with their names spelled out only if they would change."""
    unnamed = [step for _, step in entries]
    same = [slot.name for slot in slots_of(unnamed)] == [name for name, _ in entries]
    return Recipe(unnamed if same else entries)


def _chained(inputs: Sequence[str], learned_by_step: LearnedByStep) -> Plan:
    plans = (learned.plan for _, learned in learned_by_step if learned.plan is not None)
    return reduce(Plan.then, plans, Plan.passing(inputs))


def _resolved(name: str, entry: Any, choose: Choose) -> Any:
    if isinstance(entry, Recipe):
        return entry.resolved(lambda inner, space: choose(f"{name}__{inner}", space))
    return resolve_entry(name, entry, choose)


def _prepared(stages: Sequence[tuple[str, Step]], training: Training) -> Prepared:
    plan, learned_by_step = Plan.passing(training.table), []
    for name, step in stages:
        later, training, learned = step.prepare(training)
        plan = plan.then(later)
        learned_by_step += _under(name, learned)
    return Prepared(plan, training, learned_by_step)


def _under(name: str, learned_by_step: LearnedByStep) -> list[tuple[str, Learned]]:
    return [(name, learned) for _, learned in learned_by_step]
