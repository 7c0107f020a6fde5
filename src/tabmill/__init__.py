"""From a messy table to a model whose score can be believed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabmill import selectors, steps
    from tabmill.api import load, profile, read, train
    from tabmill.core.errors import InputError, TabmillWarning
    from tabmill.estimators import TabmillClassifier, TabmillRegressor
    from tabmill.model import Model
    from tabmill.options import Related
    from tabmill.ranges import tune
    from tabmill.recipe import Recipe

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Model",
    "Recipe",
    "Related",
    "TabmillClassifier",
    "TabmillRegressor",
    "TabmillWarning",
    "load",
    "profile",
    "read",
    "selectors",
    "steps",
    "train",
    "tune",
]

# Names load on first use, so that scoring never pays for the training libraries.
_HOMES = {
    "api": ("load", "profile", "read", "train"),
    "core.errors": ("InputError", "TabmillWarning"),
    "estimators": ("TabmillClassifier", "TabmillRegressor"),
    "model": ("Model",),
    "options": ("Related",),
    "ranges": ("tune",),
    "recipe": ("Recipe",),
}


def _imported(name: str) -> Any:
    if name in ("selectors", "steps"):
        return import_module(f"tabmill.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tabmill.{module}"), name)
    raise AttributeError(f"module 'tabmill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# A type checker that saw this would accept any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = _imported
