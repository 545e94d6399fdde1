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
    Any other stays, and if the two differ that is a conflict for a person to settle. A row that names the
    pullback's id silences those that name paths, until one of them is changed.
    """
    with pullback.study.editing():
        before = pullback.given.read() or Given()
        earlier = before if before != Given() else inherited or before
        new = intake.rows.get(key, [])
        current = {row for each in intake.rows.values() for row in each} if set(earlier.rows) - set(new) else set()

        def replaced(old: Row) -> bool:
            same = any(old.source == row.source or old.manifest == row.manifest for row in new)
            changed = not old.source and not set(new) <= set(earlier.rows)
            return old not in current and bool(new) and (same or changed or _gone(intake, old.source))

        def following(row: Row) -> Row:
            before = [old for old in earlier.rows if replaced(old) or not row.source]
            old = min(
                before,
                key=lambda old: (old.source not in ("", row.source), bool(old.source), old.whole.exclude),
                default=None,
            )
            return replace(row, earlier=old and (old.earlier if old.manifest == row.manifest else old.whole))

        rows = {row for row in earlier.rows if not replaced(row)} | set(map(following, new))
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
        text(asdict(row.whole.labels) | row.whole.calibration.stated() | {"excluded:": row.whole.exclude})
        for row in given.rows[:20]
    )
    return {"rows": " | ".join(rows), "flags": text(given.flags.stated())}
