"""Every preparation technique as a scikit-learn step."""

from importlib import import_module
from typing import Any

_FAMILIES = {
    "base": ("ColumnStep", "Learned", "RowStep", "Step", "TaskName"),
    "training": ("Training",),
    "clean": ("Clean", "DropSparse", "DropUninformative"),
    "rows": ("DropDuplicateRows", "DropSparseRows"),
    "balance": ("Oversample", "Smote", "Undersample"),
    "missing": ("FlagMissing", "Impute"),
    "model_impute": ("ImputeWithModel",),
    "levels": ("GroupByPrefix", "GroupRare"),
    "cluster": ("GroupByClusters", "GroupTags"),
    "encode": ("EncodeCount", "EncodeOneHot", "EncodeOrdinal"),
    "target": (
        "EncodeGLMM",
        "EncodeLeaveOneOut",
        "EncodeMEstimate",
        "EncodeOrdered",
        "EncodeTarget",
        "EncodeWoE",
    ),
    "text": ("EncodeTags", "EncodeTermTarget", "EncodeText", "ExtractNumbers", "ExtractWords"),
    "likeness": ("EncodeNeighbours",),
    "scale": (
        "ClipOutliers",
        "ScaleMinMax",
        "ScaleRobust",
        "ScaleStandard",
        "TransformLog",
        "TransformPower",
        "TransformQuantile",
    ),
    "bins": ("Bin", "EncodePiecewise"),
    "derive": ("DateParts", "Derive", "GroupStatistics", "Interactions"),
    "select": ("SelectByScore", "SelectUncorrelated"),
    "select_by_model": ("SelectByModel", "SelectRecursive"),
    "project": ("ProjectPCA",),
    "related": ("AggregateTable", "JoinTable"),
    "lags": ("Lags",),
}
_HOMES = {name: family for family, names in _FAMILIES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabmill.steps' has no attribute {name!r}")
    return getattr(import_module(f"tabmill.steps.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
