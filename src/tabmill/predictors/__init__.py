"""Fitted models as plain data. Importing this package registers every form."""

from tabmill.predictors import booster, dense, gaussian, kernel, trees

__all__ = ["booster", "dense", "gaussian", "kernel", "trees"]
