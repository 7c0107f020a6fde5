"""Where a SQLite URL points."""

from pathlib import Path
from urllib.parse import unquote


def sqlite_file(source: object) -> Path | None:
    """The file as it is spelled, unless only its percent-decoded name exists."""
    scheme, _, rest = str(source).strip().partition(":///")
    if scheme.lower().partition("+")[0] != "sqlite":
        return None
    name, _, options = rest.partition("?")
    if name.startswith("file:") and "uri=" in options:
        return Path(unquote(name.removeprefix("file:")))
    if name in ("", ":memory:"):
        return None
    spellings = [Path(rest), Path(name), Path(unquote(name))]
    return next((path for path in spellings if path.exists()), Path(name))
