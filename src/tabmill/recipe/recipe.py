"""Steps in a row, as one scikit-learn transformer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.plan.plan import Plan
from tabmill.ranges import Choice
from tabmill.recipe.config import entries_from_tables, entry_to_table
from tabmill.recipe.entries import Choose, open_parameters, parameters_of, resolve_entry, slots_of
from tabmill.recipe.foreign import Apply, as_step, title_of
from tabmill.steps.machinery.base import RowStep, Step
from tabmill.steps.machinery.estimator import Preparer
from tabmill.steps.machinery.learned import Learned, Lessons, Prepared
from tabmill.steps.machinery.training import Training


class Recipe(Preparer):
    """Runs its steps in order, each on what the one before it gave.

    An entry is a step, a scikit-learn transformer, an imbalanced-learn sampler, a function from a
    frame to a frame, another recipe, `tune(...)` of those, or a pair of a name and any of these.
    """

    def __init__(self, steps: Sequence[Any] = ()) -> None:
        self.steps = steps

    @property
    def named_steps(self) -> Bunch:
        """Each entry by name, and each alternative within `tune(a, b)`."""
        slots = slots_of(self.steps)
        options = {name: step for slot in slots for name, step in slot.options.items() if name}
        return Bunch(**{**{slot.name: slot.entry for slot in slots}, **options})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        found: dict[str, Any] = {"steps": self.steps}
        if deep and isinstance(self.steps, list | tuple):
            for name, step in self.named_steps.items():
                found[name] = step
                found.update({f"{name}__{key}": v for key, v in parameters_of(step).items()})
        return found

    def set_params(self, **parameters: Any) -> Self:
        """Set `name__parameter` on a step, or replace the entry called `name`."""
        self.steps = parameters.pop("steps", self.steps)
        for name in [key for key in parameters if "__" not in key]:
            slots = {slot.name: slot.entry for slot in slots_of(self.steps)}
            _step_called(name, slots)
            self.steps = list({**slots, name: parameters.pop(name)}.items())
        for key, value in parameters.items():
            name, _, parameter = key.partition("__")
            step = _step_called(name, self.named_steps)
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
        """The user's own objects in the recipe that a model file cannot hold."""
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
        unnamed = [step for _, step in entries]
        same = [slot.name for slot in slots_of(unnamed)] == [name for name, _ in entries]
        return Recipe(unnamed if same else entries)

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

    def study(self, training: Training) -> tuple[Plan, Lessons]:
        stages = self.stages()
        plan, training, learned_by_step = _prepared(stages[:-1], training)
        for name, step in stages[-1:]:
            last, taught = step.study(training)
            plan, learned_by_step = plan.then(last), [*learned_by_step, *_under(name, taught)]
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
        """Fit, and return the rows and targets to train on, and their weights if any were given."""
        return self.resampled(X, y, sample_weight, groups)

    def to_config(self) -> list[dict[str, Any]]:
        """The `[[recipe]]` tables of a config file."""
        return [entry_to_table(entry, Recipe) for entry in self.steps]

    @classmethod
    def from_config(cls, tables: Sequence[Mapping[str, Any]]) -> Self:
        return cls(entries_from_tables(tables, cls))


def _step_called(name: str, named: Mapping[str, Any]) -> Any:
    if name not in named:
        raise InputError(f"The recipe has no step {quoted(name)}. {suggestion(name, named)}")
    return named[name]


def _resolved(name: str, entry: Any, choose: Choose) -> Any:
    if isinstance(entry, Recipe):
        return entry.resolved(lambda inner, space: choose(f"{name}__{inner}", space))
    return resolve_entry(name, entry, choose)


def _prepared(stages: Sequence[tuple[str, Step]], training: Training) -> Prepared:
    plan, learned_by_step = Plan.passing(training.table), []
    for name, step in stages:
        later, training, taught = step.prepare(training)
        plan = plan.then(later)
        learned_by_step += _under(name, taught)
    return Prepared(plan, training, learned_by_step)


def _under(name: str, learned_by_step: Lessons) -> list[tuple[str, Learned]]:
    return [(name, learned) for _, learned in learned_by_step]
