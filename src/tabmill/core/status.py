"""What became of a candidate, as the leaderboard says it."""

from enum import StrEnum


class Status(StrEnum):
    """How a job or a trial stands."""

    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"
    CUT_SHORT = "cut short"
    SKIPPED = "skipped"
    PRUNED = "pruned"
