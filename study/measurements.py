"""A pullback's numbers, from its contours."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..storage.entries import Read
from ..storage.files import Record, digest
from ..storage.study_folder import Pullback
from ..vessel.contours import area
from ..vessel.measures import FrameMeasures, measure_frame
from ..vessel.volumes import Volumes, measure_volumes
from .analysis import MODEL, Flag, Frame, analyse
from .stages import Plan

_NO_VESSEL = "no vessel is seen in most of its frames; check that it is coronary IVUS and that pixel_mm is right"


@dataclass(frozen=True)
class FrameRow:
    frame: int  # from 1, as in every table
    position_mm: float | None
    gated: bool
    included: bool
    flags: list[Flag]
    drawn_by: str
    uncertainty: float | None
    shadow_deg: float | None
    measures: FrameMeasures


@dataclass(frozen=True)
class Measured:
    key: str
    seen: str = ""  # a digest of what a reader who approves it has seen
    fault: str = ""
    reason: str = ""  # why some numbers are missing
    frames: list[FrameRow] = field(default_factory=list)
    heart_rate_bpm: float | None = None
    mla_mm2: float | None = None
    mla_frame: int | None = None
    volumes: Volumes | None = None


def measure_record(pullback: Pullback) -> Record[Measured]:
    return pullback.record("measure", Measured)


def measure_key(plan: Plan, read: Read | None) -> str:
    work = replace(read, approved="") if read else None
    return digest(plan.gate_key, plan.pullback.borders.read(), plan.standing.calibration, work)


def measure(plan: Plan, read: Read | None, frames: list[Frame] | None = None) -> Measured:
    assert plan.gated
    frames, key = frames or analyse(plan, read), measure_key(plan, read)
    outside_guide = [frame for frame in frames if Flag.GUIDE_CATHETER not in frame.flags]
    if 2 * sum(Flag.NO_VESSEL in f.flags and f.drawn_by == MODEL and not f.included for f in frames) >= len(
        outside_guide
    ):
        return Measured(key, fault=_NO_VESSEL)
    rows = [_row(frame, plan.pixel_mm) for frame in frames]
    beats = [row for row in rows if row.gated]
    counted = [row for row in beats or rows if row.included]
    narrowest = min(counted, key=lambda row: row.measures.lumen_mm2 or 0, default=None)
    volumes, why = None, plan.gated.reason or plan.calibration.no_positions()
    if not why:
        volumes = measure_volumes(*beat_columns(rows))
    if not volumes:
        why = f"no volumes: {why or ('every gated frame is left out' if len(beats) > 1 else 'it has one beat')}"
    return Measured(
        key,
        seen=_seen(plan, frames),
        reason=why or "",
        frames=rows,
        heart_rate_bpm=_heart_rate_bpm(plan),
        mla_mm2=narrowest.measures.lumen_mm2 if narrowest else None,
        mla_frame=narrowest.frame if narrowest else None,
        volumes=volumes,
    )


def beat_columns(rows: list[FrameRow]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Position, lumen area, EEM area and inclusion of each gated frame."""
    beats = [(r.position_mm, r.measures.lumen_mm2, r.measures.eem_mm2, r.included) for r in rows if r.gated]
    position, lumen, eem, included = np.array(beats, float).T
    return position, lumen, eem, included > 0


def current_measures(plan: Plan, read: Read | None) -> Measured:
    """The stored numbers, or new ones if anything that they depend on has changed."""
    stored = measure_record(plan.pullback).read()
    return stored if stored and stored.key == measure_key(plan, read) else measure(plan, read)


def store_measures(pullback: Pullback, measured: Measured, read: Read | None) -> None:
    """The caller holds the study's lock on edits. An approval of anything else is void from here on."""
    measure_record(pullback).write(measured)
    if read and read.approved not in ("", measured.seen):
        pullback.study.note("approval voided", pullback=pullback.id, why="the results changed", reader=read.reader)
        pullback.read_by(read.reader).write(replace(read, approved=""))


def _row(frame: Frame, pixel_mm: np.ndarray) -> FrameRow:
    lumen, eem = (None if contour is None else contour * pixel_mm for contour in (frame.lumen_px, frame.eem_px))
    if lumen is not None and eem is not None:
        measures = _measured(lumen.tobytes(), eem.tobytes())
    else:
        measures = FrameMeasures(*(None if contour is None else float(area(contour)) for contour in (lumen, eem)))
    return FrameRow(
        frame=frame.index + 1,
        position_mm=frame.position_mm,
        gated=frame.gated,
        included=frame.included,
        flags=frame.flags,
        drawn_by=frame.drawn_by,
        uncertainty=frame.uncertainty_mm,
        shadow_deg=frame.shadow_deg,
        measures=measures,
    )


@lru_cache(8192)
def _measured(lumen_mm: bytes, eem_mm: bytes) -> FrameMeasures:
    """An edit changes one frame, and all the others are then measured again."""
    return measure_frame(*(np.frombuffer(contour).reshape(-1, 2) for contour in (lumen_mm, eem_mm)))


def _heart_rate_bpm(plan: Plan) -> float | None:
    assert plan.gated
    calibration, beats = plan.calibration, plan.gated.beats
    if len(beats) < 2 or not calibration.fps or calibration.too_fast_for_beats:
        return None
    return float(60 * calibration.fps / np.diff(calibration.steps(plan.ingested.count)[beats]).mean())


def _seen(plan: Plan, frames: list[Frame]) -> str:
    contours = hashlib.sha256()
    for contour in (each for frame in frames for each in (frame.lumen_px, frame.eem_px) if each is not None):
        contours.update(np.round(contour, 3).tobytes())
    choices = [(frame.index, frame.gated, frame.included, frame.position_mm) for frame in frames]
    return digest(plan.settings, plan.standing.calibration.pixel_mm, choices, contours.hexdigest())
