"""Keeping the manifest rows and calibration flags that a run brings for a pullback."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..storage.entries import Given, Row
from ..storage.sources import place_of
from ..storage.study_folder import Pullback
from ..vessel.calibration import Calibration
from .intake import Intake


def enter(pullback: Pullback, intake: Intake, key: str, *, redo: bool, inherited: Given | None = None) -> list[str]:
    """Keep what the intake holds under `key`, and give the names of any flags that an earlier one overrules.

    A new row replaces an earlier one for the same source, from the same manifest, or for a file that is gone.
    Any other stays, and if the two differ that is a conflict for a person to settle.
    """
    with pullback.study.editing():
        before = pullback.given.read() or Given()
        earlier = before if before != Given() else inherited or before
        new = intake.rows.get(key, [])
        current = {row for each in intake.rows.values() for row in each} if set(earlier.rows) - set(new) else set()

        def replaced(old: Row) -> bool:
            same = any(old.source == row.source or old.manifest == row.manifest or not row.source for row in new)
            return old not in current and bool(new) and (same or _gone(intake, old.source))

        rows = {row for row in earlier.rows if not replaced(row)} | set(new)
        flags = intake.flags if key in intake.sources else Calibration()
        stated = (earlier.flags.stated() | flags.stated()) if redo else (flags.stated() | earlier.flags.stated())
        given = replace(earlier, rows=sorted(rows, key=repr), flags=Calibration(**stated))
        if given != before:
            pullback.study.note("labels or calibration given", pullback=pullback.id, **_described(given))
            pullback.given.write(given)
        return flags.differs_from(given.flags)


def _gone(intake: Intake, place: str) -> bool:
    if not place or place in intake.sources:
        return False
    paths = (Path(row.path) for row in intake.known if place_of(row.path) == place)
    return not any(path.exists() or any(map(Path.is_file, path.parents)) for path in paths)


def _described(given: Given) -> dict[str, str]:
    def text(values: dict[str, Any]) -> str:
        return ", ".join(f"{name} {value}" for name, value in values.items() if value != "")[:1000]

    rows = (
        text(asdict(row.entry.labels) | row.entry.calibration.stated() | {"excluded:": row.entry.exclude})
        for row in given.rows[:20]
    )
    return {"rows": " | ".join(rows), "flags": text(given.flags.stated())}
