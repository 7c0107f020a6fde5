"""What is said of a model that cannot be exported."""

from tabmill.core.errors import InputError


class Unportable(InputError):
    """`part` names what stands in the way, to follow "it uses"."""

    def __init__(self, part: str, where: str = "", cure: str = "Train it with --portable") -> None:
        super().__init__(f"This model cannot be exported{where}: it uses {part}. {cure}.")
