"""Every preparation technique as a scikit-learn step."""

from importlib import import_module
from typing import Any

_FAMILIES = {
    "steps.machinery.base": ("ColumnStep", "Learned", "RowStep", "Step", "TaskName"),
    "steps.machinery.training": ("Training",),
    "steps.clean": ("Clean", "DropSparse", "DropUninformative"),
    "steps.rows": ("DropDuplicateRows", "DropSparseRows"),
    "steps.balance": ("Oversample", "Smote", "Undersample"),
    "steps.missing": ("FlagMissing", "Impute"),
    "steps.model_impute": ("ImputeWithModel",),
    "steps.levels": ("GroupByPrefix", "GroupRare"),
    "steps.cluster": ("GroupByClusters", "GroupTags"),
    "steps.encode": ("EncodeCount", "EncodeOneHot", "EncodeOrdinal"),
    "steps.target_encode": (
        "EncodeGLMM",
        "EncodeLeaveOneOut",
        "EncodeMEstimate",
        "EncodeOrdered",
        "EncodeTarget",
        "EncodeWoE",
    ),
    "steps.text": (
        "EncodeTags",
        "EncodeTermTarget",
        "EncodeText",
        "ExtractNumbers",
        "ExtractWords",
    ),
    "steps.neighbours": ("EncodeNeighbours",),
    "steps.scale": (
        "ClipOutliers",
        "ScaleMinMax",
        "ScaleRobust",
        "ScaleStandard",
        "TransformLog",
        "TransformPower",
        "TransformQuantile",
    ),
    "steps.bins": ("Bin", "EncodePiecewise"),
    "steps.derive": ("DateParts", "Derive", "GroupStatistics", "Interactions"),
    "steps.select": ("SelectByScore", "SelectUncorrelated"),
    "steps.select_by_model": ("SelectByModel", "SelectRecursive"),
    "steps.project": ("ProjectPCA",),
    "related.steps": ("AggregateTable", "JoinTable"),
    "forecast.steps": ("Lags",),
}
_HOMES = {name: family for family, names in _FAMILIES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabmill.steps' has no attribute {name!r}")
    return getattr(import_module(f"tabmill.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
