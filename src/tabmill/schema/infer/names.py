"""What the words in a column's name suggest. The cells always have to agree."""

import re

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|#")
_KEY = re.compile(
    r"(account|client|customer|employee|item|member|movie|order|patient|product|row|session"
    r"|store|transaction|user|uu|gu)?id"
)
_SERIAL = re.compile(r"#|no|nr|num|number|key|ref|reference|serial|identifier|phone|ssn|isbn")
_ROW_NUMBER = re.compile(r"index|idx|row|rownames?|unnamed")
_PLACE = re.compile(r"zip|zipcode|postal|postcode|postalcode|pincode|plz|fips")
_CODE = re.compile(r"[a-z]*code|sku")
_CLASS = re.compile(r"class|label|category|type|status|cluster|segment|group|grade|stage|level")
_BIRTH = re.compile(r"birth\w*|dob|born")
_AGE = re.compile(r"age|alter|edad|âge|idade")
_SEX_OR_RACE = re.compile(r"sex[eo]?|gender|geschlecht|race|ethnic(ity)?|(fe)?male")
_DATE = re.compile(r"date|datetime|datekey|datum|dob|dt|timestamp")
_QUANTITY = re.compile(
    r"(age|amount|amt|area|balance|budget|cost|count|day|distance|duration|fee|height|hour"
    r"|income|km|length|line|mile|mileage|minute|month|odometer|pay|payment|pop|population"
    r"|price|profit|qty|quantity|revenue|salary|sale|score|second|size|spend|sqft|sum|temp"
    r"|temperature|time|timestamp|total|value|view|volume|vote|wage|weight|year)s?"
)


class Name:
    def __init__(self, name: str) -> None:
        self._words = [word.lower() for word in _WORDS.findall(name)] or [""]

    def _has(self, pattern: re.Pattern[str], words: slice = slice(None)) -> bool:
        return any(map(pattern.fullmatch, self._words[words]))

    def _ends_with(self, pattern: re.Pattern[str]) -> bool:
        return self._has(pattern, slice(-1, None)) and "of" not in self._words

    @property
    def is_key(self) -> bool:
        return self._ends_with(_KEY) or (self._words[0] == "id" and not self._ends_with(_QUANTITY))

    @property
    def is_serial(self) -> bool:
        """`account_no` or `index`, which name an identifier only if hardly a value repeats."""
        return self._ends_with(_SERIAL) or bool(_ROW_NUMBER.fullmatch("".join(self._words)))

    @property
    def is_place(self) -> bool:
        return self._has(_PLACE) and not self._has(_QUANTITY)

    @property
    def is_label(self) -> bool:
        return self.is_key or self.is_place or self._ends_with(_CODE)

    @property
    def is_class(self) -> bool:
        return self._ends_with(_CLASS)

    @property
    def is_birth(self) -> bool:
        return self._has(_BIRTH)

    @property
    def is_age(self) -> bool:
        return self._has(_AGE)

    @property
    def is_sex_or_race(self) -> bool:
        return self._has(_SEX_OR_RACE)

    @property
    def is_date(self) -> bool:
        at_an_end = self._ends_with(_DATE) or self._has(_DATE, slice(1))
        return (at_an_end or self._words[-1] == "at") and "to" not in self._words

    @property
    def is_quantity(self) -> bool:
        return self._has(_QUANTITY) and not self.is_label and not self.is_serial
