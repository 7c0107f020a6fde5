"""What a model predicts. Each task is a module here, named after it, that defines `TASK`."""

from importlib import import_module
from pkgutil import iter_modules

from tabmill.core.tasks.base import Task
from tabmill.core.tasks.binary import TASK as BINARY
from tabmill.core.tasks.multiclass import TASK as MULTICLASS
from tabmill.core.tasks.regression import TASK as REGRESSION

__all__ = ["BINARY", "MULTICLASS", "REGRESSION", "TASKS", "Task"]

TASKS: dict[str, Task] = {
    module.name: import_module(f"{__name__}.{module.name}").TASK
    for module in iter_modules(__path__)
    if module.name != "base"
}
"""Every task, by its name."""
