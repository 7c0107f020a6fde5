"""Things that the user should know about their data or their model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """What was found, where, what was done about it and what to do, in one or two sentences."""

    kind: str
    column: str | None
    message: str
    examples: tuple[str, ...] = ()
    """Cells that show the problem. They are kept out of `message` because they are never saved."""

    def as_data(self) -> dict[str, str | None]:
        return {"kind": self.kind, "column": self.column, "message": self.message}

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        return f"{self.message} For example: {'; '.join(self.examples)}."
