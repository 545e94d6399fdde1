"""A manifest: the labels and calibration that a person gives to each pullback."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from ..vessel.calibration import Calibration
from ..vessel.errors import UsageError
from .recording import Labels
from .sheets import TABLE_SUFFIXES, read_sheet

REQUIRED = ("path", "subject", "visit", "vessel")
OPTIONAL = ("site", "pixel_mm", "fps", "speed_mm_s", "gated", "exclude")
_ALIKE = {
    "site": "site_(id|no|number)|cent(er|re)",
    "pixel_mm": "pixel(_size|_spacing)?(_mm|_um)?|mm_per_pixel",
    "fps": "frame_?rate(_fps|_hz)?|frames_per_second",
    "speed_mm_s": "(pullback_)?speed(_mm_s(ec)?)?|pullback_rate",
    "gated": "is_gated|gating",
    "exclude": "exclusion(_reason)?|exclude_reason",
}
_YES, _NO = {"true", "yes", "y", "1", "x"}, {"false", "no", "n", "0"}
_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}


@dataclass(frozen=True)
class Entry:
    """A manifest's row, less its path."""

    labels: Labels
    calibration: Calibration
    exclude: str = ""
    lacks: tuple[str, ...] = ()  # the optional columns that its manifest does not have

    def over(self, earlier: Entry) -> Entry:
        """With an earlier entry's values for the columns that it lacks."""

        def filled[T: (Entry, Labels, Calibration)](own: T, old: T) -> T:
            return replace(own, **{name: getattr(old, name) for name in self.lacks if hasattr(old, name)})

        labels, calibration = filled(self.labels, earlier.labels), filled(self.calibration, earlier.calibration)
        return Entry(labels, calibration, filled(self, earlier).exclude)


def is_manifest(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in TABLE_SUFFIXES


def read_manifest(manifest: Path) -> list[tuple[str, Entry]]:
    """Each row's path as it was typed, and the rest of the row."""
    rows = read_sheet(manifest, REQUIRED, OPTIONAL)
    # A column that is nearly ours would be ignored, and with it a calibration or an exclusion.
    for name in set(rows[0][1] if rows else ()) - {*REQUIRED, *OPTIONAL}:
        absent = [each for each in OPTIONAL if each not in rows[0][1]]
        if close := get_close_matches(name, absent, 1, 0.85) or [k for k in absent if re.fullmatch(_ALIKE[k], name)]:
            raise UsageError(f"{manifest.name} has a column {name}. Name it {close[0]}, or something unlike it.")
    entries = []
    for number, row in rows:
        try:
            entries.append((row["path"], _entry(row)))
        except ValueError as error:
            raise UsageError(f"{manifest.name}, row {number}: {error}.") from None
    return entries


def _entry(row: dict[str, str]) -> Entry:
    if not row["path"] or "\0" in row["path"]:
        raise ValueError("it has no path")
    pixel_mm, fps, speed_mm_s = (_number(name, row.get(name, "")) for name in ("pixel_mm", "fps", "speed_mm_s"))
    gated, exclude = row.get("gated", "").lower(), row.get("exclude", "")
    if gated not in _YES | _NO | _BLANK:
        raise ValueError(f"gated is {gated!r}; write true or false")
    calibration = Calibration.given(pixel_mm, fps, speed_mm_s, None if gated in _BLANK else gated in _YES)
    if fault := calibration.implausible():
        raise ValueError(fault)
    labels = Labels(row["subject"], row["visit"], row["vessel"], row.get("site", ""))
    lacks = tuple(name for name in OPTIONAL if name not in row)
    return Entry(labels, calibration, "" if exclude.lower() in _NO | _BLANK else exclude, lacks)


def _number(name: str, text: str) -> float | None:
    """No calibration reaches a thousand, so a comma can only be a decimal one."""
    if text.lower() in _BLANK:
        return None
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text):
        raise ValueError(f"{name} is {text!r}; write a number alone, such as 0.5")
    return float(text.replace(",", "."))
