"""Every preparation technique as a scikit-learn step."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabmill.forecast.steps import Lags
    from tabmill.related.steps import AggregateTable, JoinTable
    from tabmill.steps.balance import Oversample, Smote, Undersample
    from tabmill.steps.bins import Bin, EncodePiecewise
    from tabmill.steps.clean import Clean, DropSparse, DropUninformative
    from tabmill.steps.cluster import GroupByClusters, GroupTags
    from tabmill.steps.derive import DateParts, Derive, GroupStatistics, Interactions
    from tabmill.steps.encode import EncodeCount, EncodeOneHot, EncodeOrdinal
    from tabmill.steps.evidence import BinByEvidence
    from tabmill.steps.levels import GroupByPrefix, GroupRare
    from tabmill.steps.machinery.base import ColumnStep, Learned, RowStep, Step, TaskName
    from tabmill.steps.machinery.training import Training
    from tabmill.steps.missing import FlagMissing, Impute
    from tabmill.steps.model_impute import ImputeWithModel
    from tabmill.steps.neighbours import EncodeNeighbours
    from tabmill.steps.project import ProjectPCA
    from tabmill.steps.rows import DropDuplicateRows, DropSparseRows
    from tabmill.steps.scale import (
        ClipOutliers,
        ScaleMinMax,
        ScaleRobust,
        ScaleStandard,
        TransformLog,
        TransformPower,
        TransformQuantile,
    )
    from tabmill.steps.select import SelectByScore, SelectUncorrelated
    from tabmill.steps.select_by_model import SelectByModel, SelectRecursive
    from tabmill.steps.target_encode import (
        EncodeGLMM,
        EncodeLeaveOneOut,
        EncodeMEstimate,
        EncodeOrdered,
        EncodeTarget,
        EncodeWoE,
    )
    from tabmill.steps.text import (
        EncodeTags,
        EncodeTermTarget,
        EncodeText,
        ExtractNumbers,
        ExtractWords,
    )

__all__ = [
    "AggregateTable",
    "Bin",
    "BinByEvidence",
    "Clean",
    "ClipOutliers",
    "ColumnStep",
    "DateParts",
    "Derive",
    "DropDuplicateRows",
    "DropSparse",
    "DropSparseRows",
    "DropUninformative",
    "EncodeCount",
    "EncodeGLMM",
    "EncodeLeaveOneOut",
    "EncodeMEstimate",
    "EncodeNeighbours",
    "EncodeOneHot",
    "EncodeOrdered",
    "EncodeOrdinal",
    "EncodePiecewise",
    "EncodeTags",
    "EncodeTarget",
    "EncodeTermTarget",
    "EncodeText",
    "EncodeWoE",
    "ExtractNumbers",
    "ExtractWords",
    "FlagMissing",
    "GroupByClusters",
    "GroupByPrefix",
    "GroupRare",
    "GroupStatistics",
    "GroupTags",
    "Impute",
    "ImputeWithModel",
    "Interactions",
    "JoinTable",
    "Lags",
    "Learned",
    "Oversample",
    "ProjectPCA",
    "RowStep",
    "ScaleMinMax",
    "ScaleRobust",
    "ScaleStandard",
    "SelectByModel",
    "SelectByScore",
    "SelectRecursive",
    "SelectUncorrelated",
    "Smote",
    "Step",
    "TaskName",
    "Training",
    "TransformLog",
    "TransformPower",
    "TransformQuantile",
    "Undersample",
]

# A step is imported on first use, since some need heavy libraries.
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
    "steps.evidence": ("BinByEvidence",),
    "steps.derive": ("DateParts", "Derive", "GroupStatistics", "Interactions"),
    "steps.select": ("SelectByScore", "SelectUncorrelated"),
    "steps.select_by_model": ("SelectByModel", "SelectRecursive"),
    "steps.project": ("ProjectPCA",),
    "related.steps": ("AggregateTable", "JoinTable"),
    "forecast.steps": ("Lags",),
}
_HOMES = {name: family for family, names in _FAMILIES.items() for name in names}


def _imported(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabmill.steps' has no attribute {name!r}")
    return getattr(import_module(f"tabmill.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# A type checker that saw this would accept any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = _imported
