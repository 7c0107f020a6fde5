"""Steps in a row: named, tuned, and written as a config."""

from tabmill.recipe.entries import step_key
from tabmill.recipe.foreign import Apply
from tabmill.recipe.recipe import Recipe

__all__ = ["Apply", "Recipe", "step_key"]
