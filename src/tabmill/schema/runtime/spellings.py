"""Which spellings name the same level."""

import re
import unicodedata

from tabmill.schema.runtime.markers import SPACES

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))
_LOOK_ALIKES = str.maketrans("‘’‚`“”„−–—‐", "''''\"\"\"----")
_LETTER, _DIGIT_OR_LETTER = r"[^\W\d_]", r"[^\W_]"
_STRAY = re.compile(
    rf"(?<={_LETTER})[-_.,']+(?= ?{_LETTER})"  # new-york, U.S.
    rf"|(?<={_LETTER}) [-_] (?={_LETTER})"
    rf"|(?<={_LETTER})[-_](?=\d)"  # PG-13
    rf"|(?<=\d)[-_](?={_LETTER})"
    rf"|^[,;:_']+(?= ?{_DIGIT_OR_LETTER})|^\.+(?= ?{_LETTER})"
    r"|(?<=[^.,;:!_])[.,;:!_]+$"
    r"|(?<!\d) | (?!\d)"
)
_WHOLE = re.compile(r"(-?\d+)\.0+")
_WORD = re.compile(rf"{_LETTER}{{3,}}(?:[- ]{_LETTER}+)*")


def tidy_text(text: str) -> str:
    """The text as it looks: trimmed, singly spaced and in one Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def spelling_key(text: str) -> str:
    """What is left of a tidied text without case, spacing and stray punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    key = text.casefold()
    if key.isalnum():
        return key
    if (letters := key.replace(" ", "")).isalpha():
        return letters
    if len(key) > 2 and key[0] == key[-1] and key[0] in "\"'":
        key = key[1:-1]
    return _STRAY.sub("", without_zero_decimals(key))


def without_zero_decimals(text: str) -> str:
    whole = _WHOLE.fullmatch(text.strip(SPACES))
    return whole[1] if whole else text


def word_for(initial: str, levels: list[str]) -> str | None:
    """The one level that a letter can stand for. `AAA` and `BBC` are codes, not words."""
    words = [
        level
        for level in levels
        if level[0].casefold() == initial and _WORD.fullmatch(level) and not _is_code(level)
    ]
    return words[0] if len(words) == 1 else None


def _is_code(word: str) -> bool:
    letters = set(word.casefold())
    unspeakable = word.isascii() and letters.isdisjoint("aeiouy")
    return len(letters) == 1 or unspeakable or (word.isupper() and not _is_speakable(word))


def _is_speakable(word: str) -> bool:
    return len(word) > 3 or bool(re.fullmatch(r"[^AEIOU][AEIOU][^AEIOU]", word))
