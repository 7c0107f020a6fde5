"""Cells that stand for nothing, and cells that stand for yes or no."""

SPACES = (
    " \t\n\r\v\f\x85\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MARKERS_AMONG_WORDS = ("?", "n/a", "nan", "null", "(null)", "<na>", "\\n", *_SPREADSHEET_ERRORS)
NA_LIKE = ("na", "none")
"""Levels among words (North America, no glaze), though pandas reads them as missing."""

MARKERS = (*MARKERS_AMONG_WORDS, *NA_LIKE, "n.a.", "nat", "nil", "-", "--", "---", "–", "—", ".")

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def fold_case(text: str) -> str:
    return text.strip(SPACES).lower()
