"""Rewrites the command's flags in a message as Python's keywords."""

import re

KEYWORDS = frozenset(
    """
    adverse against balance bins budget by columns config cost dialect drop encoding entity folds
    format group header history holdout holidays horizon interval keep kind known learners like
    max_latency metric model_id monotone notes output portable positive protect query reasons recipe
    related report resume scheduler seed segment settings sheet source table target task test
    threads threshold time trials validation_output weight
    """.split()  # noqa: SIM905
)
"""The flags that are keywords of a public function. Any other is left as it is."""

# A user's text may hold quotes, so it ends at the first one after which the next quote opens.
_QUOTED = r'".*?"(?=[^"]*(?:$|(?<=[\s(\[{=])"))'
_PARTS = re.compile(
    rf"""
    (?<![^\s(\[{{=]){_QUOTED}
    | \btabmill\ [a-z]+\ [^."]*                   # a command to type keeps its flags
    | (?P<advice>\b(?:[Pp]ass|[Tt]ry)\ |\()?
      (?<![^\s(])(?P<flag>--[a-z]+(?:-[a-z]+)*|-o)(?![\w/\\-]|\.\w)
      (?:
        \ (?P<quoted>{_QUOTED})
        | \ FILE,\ or\ (?P<in_python>\S+)\ in\ Python
        | \ (?P<word>
            [A-Z]{{3,}}[\w:=]*                     # a placeholder, such as COLUMN=date
            | (?(advice)(?!(?:instead|too)\b)[\w-]+(?=[.,;)]|$)|(?!))
          )
      )?
    """,
    re.VERBOSE,
)


def with_keywords(message: str, rules_keyword: str = "columns") -> str:
    """Turn `pass --task regression` into `pass task="regression"`, and `--budget` into `budget=`.

    A column's kind or format becomes a column rule, under the keyword `rules_keyword`.
    """
    return _PARTS.sub(lambda part: _rewritten(part, rules_keyword), message)


def _rewritten(part: re.Match[str], rules_keyword: str) -> str:
    name = "output" if part["flag"] == "-o" else (part["flag"] or "")[2:].replace("-", "_")
    if name not in KEYWORDS:
        return part[0]
    advice, value = part["advice"] or "", part["quoted"] or ""
    if part["in_python"]:
        return advice + part["in_python"]
    if word := part["word"]:
        is_number = word.isdecimal() and name not in ("keep", "drop", "protect")
        value = word if is_number else f'"{word}"'
    if name in ("kind", "format") and "=" in value:
        column, _, rule = value.rpartition("=")
        return f'{advice}{rules_keyword}={{{column}": {{"{name}": "{rule}}}}}'
    return f"{advice}{name}={value}"
