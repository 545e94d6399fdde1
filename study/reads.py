"""A reader's work on a pullback: corrections, imports and approval. Frames count from 1 in the public functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..storage.contours import read_contours
from ..storage.entries import Read, Tracing
from ..storage.files import Record, digest
from ..storage.study_folder import Pullback, Study
from ..vessel.agreement import jaccard
from ..vessel.contours import area
from ..vessel.errors import UsageError
from .analysis import MODEL
from .cases import case_of
from .guards import changing
from .measurements import current_measures, store_measures
from .publishing import publish
from .stages import Plan

_FEWEST_TRACED_BEATS = 5


class Outdated(UsageError):
    """What a reader was looking at has changed since."""


@dataclass(frozen=True)
class Imported:
    frames: int
    ungated: int  # how many of them count in no volume


@dataclass
class Draft:
    """A read while it is being changed, and what the history is to say of the change."""

    read: Read
    detail: dict[str, str] = field(default_factory=dict)


def reader_name(name: str) -> str:
    tidy = " ".join(name.split())
    if not tidy or len(tidy) > 100 or not tidy.isprintable() or tidy.casefold() == MODEL:
        raise UsageError(f"A reader needs a name of 1 to 100 characters, other than {MODEL!r}.")
    return tidy


@contextmanager
def drafting(pullback: Pullback, reader: str, what: str, why: str = "") -> Iterator[Draft]:
    """Change a reader's read. Each reader has a file of their own, so no two can overwrite each other."""
    reader = reader_name(reader)
    with changing(pullback.study):
        record = pullback.read_by(reader)
        draft = Draft(before := record.read() or Read(reader))
        yield draft
        if draft.read == before:
            return
        pullback.study.note(what, who=reader, pullback=pullback.id, why=why, read=digest(draft.read), **draft.detail)
        if not pullback.reader_of_record.read():
            pullback.reader_of_record.write(before.reader)
        record.write(draft.read)
        if (case := case_of(pullback)).measured:
            store_measures(pullback, case.measured, case.read)


def checked(tracing: Tracing, frame: int, count: int, shape: tuple[int, int]) -> Tracing:
    """The tracing as it is stored, if it can be one of this frame."""
    if not 0 <= frame < count:
        raise UsageError(f"There is no frame {frame + 1}: the pullback has {count}.")
    lumen, eem = (np.array(points, float) if points else None for points in (tracing.lumen, tracing.eem))
    size = np.array(shape[::-1])
    for contour in (each for each in (lumen, eem) if each is not None):
        if not 3 <= len(contour) <= 20_000 or not (np.abs(contour - size / 2) < 0.75 * size).all():
            raise UsageError(f"A contour of frame {frame + 1} lies outside the picture, or has too few or many points.")
        if area(contour) < 10:
            raise UsageError(f"A contour of frame {frame + 1} encloses almost nothing. Are its points in pixels?")
    if lumen is not None and eem is not None:
        overlap = jaccard(lumen, eem)
        inside = overlap / (1 + overlap) * (area(lumen) + area(eem))
        if area(lumen) > area(eem) or inside < 0.85 * area(lumen):
            raise UsageError(f"In frame {frame + 1} the lumen does not lie inside the EEM.")
    lumen_px, eem_px = (None if each is None else list(map(tuple, each.round(3).tolist())) for each in (lumen, eem))
    return replace(tracing, lumen=lumen_px, eem=eem_px)


def import_contours(study: Path | str, pullback: str, file: Path | str, reader: str) -> Imported:
    """Take a contour file or a folder of masks as a reader's work."""
    opened = Study.open(study)
    target = opened.find(pullback)
    ingested = target.ingested.get()
    with drafting(target, reader, "contours imported") as draft:
        if not (found := read_contours(Path(file), ingested.count, ingested.shape)):
            raise UsageError(f"{Path(file).name} holds no lumen or EEM contour.")
        tracings = dict(draft.read.tracings)
        for frame, new in found.items():
            old = tracings.get(frame, Tracing())
            both = Tracing(new.lumen or old.lumen, new.eem or old.eem, new.marks or old.marks, imported=True)
            tracings[frame] = checked(both, frame, ingested.count, ingested.shape)
        if any(tracings[frame] != old for frame, old in draft.read.tracings.items()):
            Record(target.read_by(reader).path.with_name(f"earlier-{digest(draft.read)}.json"), Read).write(draft.read)
        beats, moved = gated.beats if (gated := Plan.of(target).gated) else [], draft.read.moved
        moved = _own_gating(beats, [frame for frame in found if len(tracings[frame].drawn) == 2]) | moved
        draft.read, draft.detail = replace(draft.read, tracings=tracings, moved=moved), {"frames": str(len(found))}
    publish(opened)
    return Imported(len(found), len(found.keys() - {moved.get(beat, beat) for beat in beats}))


def _own_gating(beats: list[int], traced: list[int]) -> dict[int, int]:
    """Another tool picks other frames of the same beats. Where most beats have one, each moves to the nearest."""
    nearest: dict[int, int] = {}
    if len(beats) >= _FEWEST_TRACED_BEATS:
        reach = np.median(np.diff(beats)) / 2
        for frame in sorted(traced):
            beat = beats[int(np.abs(np.subtract(beats, frame)).argmin())]
            if abs(frame - beat) <= min(reach, abs(nearest.get(beat, np.inf) - beat)):
                nearest[beat] = frame
    if len(nearest) < _FEWEST_TRACED_BEATS or 2 * len(nearest) <= beats.index(max(nearest)) - beats.index(min(nearest)):
        return {}
    return {beat: frame for beat, frame in nearest.items() if beat != frame}


def approve_read(pullback: Pullback, reader: str, why: str = "", seen: str | None = None) -> None:
    """If `seen` is given, the results must still be the ones that it stands for."""
    with drafting(pullback, reader, "approved", why) as draft:
        case = case_of(pullback)
        if not case.plan or not case.measured:
            raise UsageError(f"{pullback.id} has no results to approve: {case.reason}.")
        now = current_measures(case.plan, draft.read).seen
        if seen not in (None, now):
            raise Outdated("The results have changed since you opened them. Look again before you approve.")
        draft.read = replace(draft.read, approved=now)


def approve(study: Path | str, pullbacks: list[str] | str, reader: str, *, reason: str = "") -> list[str]:
    """Approve each pullback as this reader sees it. Gives those whose reader of record is someone else."""
    opened = Study.open(study)
    targets = [opened.find(each) for each in ([pullbacks] if isinstance(pullbacks, str) else pullbacks)]
    try:
        for target in targets:
            approve_read(target, reader, reason)
    finally:
        publish(opened)
    return [
        each.id for each in targets if (each.reader_of_record.read() or "").casefold() != reader_name(reader).casefold()
    ]


def assign(study: Path | str, pullback: str, reader: str, *, reason: str) -> None:
    """Make a reader's work the read of record. The earlier reader's work is kept."""
    opened = Study.open(study)
    target, reader = opened.find(pullback), reader_name(reader)
    with changing(opened):
        if not (read := target.read_by(reader).read()):
            raise UsageError(f"{reader} has not read {pullback}.")
        before = target.reader_of_record.read() or ""
        opened.note("read of record reassigned", pullback=pullback, why=reason, before=before, reader=read.reader)
        target.reader_of_record.write(read.reader)
    publish(opened)
