"""The order of a trial's visits, from what their names mean or from their dates, and never from the alphabet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

_FIRST = r"base ?line|bl|bsl|base|screening|index|pre( ?(treatment|dose|therapy))?|initial|enroll?ment|randomi[sz]ation"
_LAST = r"final|last|eos|eot|exit|end( of (study|treatment|trial))?"
_LATER = r"follow ?up|f ?u|fup|post(?: ?(?:treatment|dose|therapy))?|later|repeat"
_DAYS = {"d|days?": 1, "w|wks?|weeks?": 7, "m|mos?|mths?|months?": 30.4375, "y|yrs?|years?": 365.25}
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


@dataclass(frozen=True)
class Meaning:
    """`value` orders two visits of one kind."""

    kind: Literal["first", "days", "number", "follow-up", "date", "last", "unknown"]
    value: float | None = None


def visit_key(name: str) -> str:
    """The same for two spellings of one visit, such as `Week 52` and `w52`."""
    found = meaning(name)
    return _plain(name) if found.kind == "unknown" else f"{found.kind} {found.value or 0:.0f}"


def meaning(name: str) -> Meaning:
    if date := re.fullmatch(r"((?:19|20)\d\d)[-/.]?([01]\d)[-/.]?([0-3]\d)([ T]00:00:00)?", name.strip()):
        return Meaning("date", float("".join(date.groups()[:3])))
    text = " ".join(re.sub(r"\b(visit|ivus|scan|time ?point)\b", "", _plain(name)).split())
    # In a name such as `Visit 2 (week 26)`, the words say more than the number.
    words = re.fullmatch(r"(?:(?:v|t|tp) )?\d{1,2} (\D.*)|(\D.*) (?:v|t|tp) \d{1,2}", text)
    if words and (found := meaning(words[1] or words[2])).kind in ("first", "days", "last"):
        return found
    if re.fullmatch(rf"({_FIRST})( [01])?|(v|t|tp) 0|0", text):
        return Meaning("first")
    if re.fullmatch(_LAST, text):
        return Meaning("last")
    for unit, days in _DAYS.items():
        number = r"(\d+(?:\.\d+)?)"
        if timed := re.fullmatch(
            rf"(?:(?:{_LATER}) )?(?:(?:{unit}) {number}|{number} (?:{unit}))(?: (?:{_LATER}))?", text
        ):
            value = float(timed[1] or timed[2]) * days
            return Meaning("days", value) if value else Meaning("first")
    if numbered := re.fullmatch(r"(?:(?:v|t|tp) )?(\d{1,3})", text):
        return Meaning("number", float(numbered[1]))
    if text in _ORDINALS:
        return Meaning("number", _ORDINALS.index(text) + 1)
    if later := re.fullmatch(rf"(?:{_LATER})(?: (?P<number>\d+))?", text):
        return Meaning("follow-up", float(later["number"]) if later["number"] else None)
    return Meaning("unknown")


def named_before(a: str, b: str) -> bool:
    """Whether the names alone say that visit `a` comes before visit `b`."""
    first, second = meaning(a), meaning(b)
    if first.kind == second.kind:
        return first.value is not None and second.value is not None and first.value < second.value
    if first.kind == "number" and second.kind == "follow-up":
        return first.value == 1
    return first.kind == "first" or second.kind == "last"


def baseline_of(dates: Mapping[str, str]) -> str | None:
    """The first of some visits, each with its date (YYYYMMDD) or none. None if it cannot be told."""

    def before(a: str, b: str) -> bool:
        return named_before(a, b) or (not named_before(b, a) and bool(dates[a]) and dates[a] < dates[b])

    return next((a for a in dates if all(before(a, b) for b in dates if b != a)), None)


def _plain(name: str) -> str:
    return " ".join(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", name.casefold())) or name
