"""An MkDocs hook that lists every step in the API reference, with its parameters only."""

from dataclasses import fields
from typing import Any

from tabmill import steps
from tabmill.recipe.config import step_classes

MARKER = "<!-- every step -->"
ENTRY = """\
::: tabmill.steps.{name}
    options:
      members: {parameters}
      inherited_members: true
      merge_init_into_class: false
      show_if_no_docstring: true
      show_labels: false
      show_signature_annotations: true
"""


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace(MARKER, "\n".join(map(_entry, step_classes())))


def _entry(name: str) -> str:
    own = [field.name for field in fields(getattr(steps, name)) if field.name != "columns"]
    return ENTRY.format(name=name, parameters=own or "false")
