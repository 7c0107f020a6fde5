"""What the user fixes about the model's form: directions, a scorecard's bins, and portability."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tabmill.core.errors import InputError, quoted
from tabmill.learners.base import Learner
from tabmill.options import Direction
from tabmill.plan.op import Op
from tabmill.plan.ops.fill import Fill
from tabmill.plan.ops.numeric import Affine, Clip, SignedLog, YeoJohnson
from tabmill.plan.plan import Plan
from tabmill.search.shape import TableShape


class Constraints(NamedTuple):
    monotone: Mapping[str, Direction] = {}
    bins: Mapping[str, Sequence[Any]] = {}
    portable: bool = False

    def narrowed(self, shape: TableShape) -> TableShape:
        """Without what may not be made of the columns."""
        if not self.portable:
            return shape
        return replace(shape, codes=[], numbered=[], wordy=[], tags=[], portable=True)

    def check(self, plan: Plan) -> None:
        """Refuse a recipe's ops that a portable model cannot have."""
        if self.portable:
            from tabmill.export.lowering.ops import only_in_onnx, unportable_part

            for part in filter(None, (unportable_part(op) or only_in_onnx(op) for op in plan.ops)):
                raise InputError(
                    f"The recipe uses {part}, which cannot be exported. "
                    "Leave out that step, or --portable."
                )

    def allow(self, learner: Learner) -> bool:
        return learner.accepts_monotone or not self.monotone

    def barred(self, plan: Plan) -> set[str]:
        """The plan's outputs that a monotone column is behind, itself among them."""
        for op in plan.ops:
            changed = [name for name in op.outputs if name in self.monotone]
            if changed and not _keeps_order(op):
                raise InputError(
                    f"The recipe changes {quoted(changed[0])} in a way that --monotone cannot "
                    "follow. Leave that column out of the recipe's steps."
                )
        return {name for name in plan.outputs if self.monotone.keys() & plan.sources[name]}


def _keeps_order(op: Op) -> bool:
    is_rising = isinstance(op, Affine) and op.scale > 0
    in_place = op.inputs == op.outputs
    return in_place and (is_rising or isinstance(op, Fill | Clip | SignedLog | YeoJohnson))
