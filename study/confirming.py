"""A reader's say on how two visits match."""

import secrets
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ..storage.entries import PairEntry
from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from .cases import cases_of
from .guards import changing
from .pairs import Pair, find_pairs
from .publishing import publish
from .reads import Outdated, reader_name
from .serial import match_record, serial_of


def entry_of(study: Study, pair: Pair) -> PairEntry:
    """The first look at a pair draws the order in which readers will see its visits."""
    assert pair.baseline and pair.later
    record = study.pair(pair.baseline.id, pair.later.id)
    with study.editing():
        entry = record.read() or PairEntry(baseline_is_a=secrets.randbelow(2) == 0)
        if not study.lock.path.exists():
            record.write(entry)
    return entry


def settle_match(
    study: Study, pair: Pair, reader: str, landmarks: list[tuple[int, int]] | None = None, seen: str | None = None
) -> None:
    """Confirm the match as it stands, or replace its landmarks. No landmarks bring back the automatic match."""
    assert pair.baseline and pair.baseline.plan and pair.later and pair.later.plan
    reader, record = reader_name(reader), study.pair(pair.baseline.id, pair.later.id)
    with changing(study):
        entry, serial = entry_of(study, pair), serial_of(study, pair)
        owners = [entry.confirmed_by, *(case.read.reader for case in (pair.baseline, pair.later) if case.read)]
        if entry.confirmed_by and reader.casefold() not in map(str.casefold, owners):
            raise UsageError(f"{entry.confirmed_by} settled this match. They or a reader of record can change it.")
        if not serial.matched:
            raise UsageError(f"These visits cannot be matched: {serial.reason}.")
        if seen not in (None, serial.matched.key):
            raise Outdated("The match has changed since you opened it. Look again.")
        if landmarks is not None:
            landmarks = sorted(set(landmarks))
            if not all(
                0 <= a < pair.baseline.plan.ingested.count and 0 <= b < pair.later.plan.ingested.count
                for a, b in landmarks
            ):
                raise UsageError("A landmark names a frame that its pullback does not have.")
            if any(a[0] >= b[0] or a[1] >= b[1] for a, b in pairwise(landmarks)):
                raise UsageError("Landmarks must come in the same order in both visits.")
            entry = replace(entry, landmarks=landmarks, confirmed_by="", confirmed="")
            serial = serial_of(study, pair, entry)
        if serial.matched:
            match_record(study, pair).write(serial.matched)
            if landmarks != []:
                entry = replace(entry, confirmed_by=reader, confirmed=serial.matched.key)
        marks = ", ".join(f"{a + 1} with {b + 1}" for a, b in entry.landmarks)[:2000]
        study.note(
            "match confirmed" if landmarks is None else "landmarks set", who=reader, pair=pair.name, frames=marks
        )
        record.write(entry)


def confirm_match(
    study: Path | str, later: str, reader: str, *, landmarks: list[tuple[int, int]] | None = None
) -> None:
    """Confirm how the pullback `later` matches its baseline. A landmark is a baseline frame and a later one."""
    opened = Study.open(study)
    pair = next((each for each in find_pairs(cases_of(opened)) if each.later and each.later.id == later), None)
    if pair is None or pair.reason:
        raise UsageError(f"{later} is not the later visit of a pair" + (f": {pair.reason}." if pair else "."))
    settle_match(opened, pair, reader, landmarks and [(a - 1, b - 1) for a, b in landmarks])
    publish(opened)
