"""What the review page shows one reader of each pullback. It never names a visit. Frames count from 0."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..storage.arrays import Stack, open_frames
from ..storage.entries import BORDERS, Read
from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from ..vessel.volumes import evenly
from .analysis import Frame, analyse
from .cases import Case, case_of, cases_of
from .edits import Edit, apply_edit
from .measurements import Measured, current_measures, measure_key
from .pictures import MOST_COLUMNS, crossings_mm, cuts, data_url, jpeg, small_scans, spread_columns
from .publishing import lock_note
from .reads import approve_read, reader_name
from .stages import Plan

type Json = dict[str, Any]

_LONG_VIEW_PX = 1000


@dataclass(frozen=True)
class _Open:
    """A pullback as this reader sees it."""

    plan: Plan
    read: Read
    frames: dict[int, Frame]
    measured: Measured


class Desk:
    def __init__(self, study: Study, reader: str) -> None:
        self.study, self.reader, self._open = study, reader_name(reader), dict[str, _Open]()
        self._stack, self._scans = lru_cache(8)(self._open_stack), lru_cache(3)(self._read_scans)

    def work_list(self) -> Json:
        """Failures, then what this reader has yet to approve, the least certain first."""
        rows = [self._listed(case) for case in cases_of(self.study) if case.status != "excluded"]
        rows.sort(key=lambda row: (not row["failure"], bool(row["approved_by"]), -row["uncertainty"], row["id"]))
        return {"reader": self.reader, "lock": lock_note(self.study.lock.read()), "pullbacks": rows}

    def state(self, pullback: str) -> Json:
        opened = self._current(pullback)
        plan, measured, of_record = opened.plan, opened.measured, opened.plan.pullback.reader_of_record.read()
        labels, volumes = plan.standing.labels, measured.volumes
        frames = [
            {"frame": row.frame - 1, "lumen": row.measures.lumen_mm2, "eem": row.measures.eem_mm2}
            | {
                name: getattr(row, name)
                for name in ("position_mm", "gated", "included", "flags", "drawn_by", "uncertainty")
            }
            for row in measured.frames
        ]
        return scan_of(plan) | {
            "title": " · ".join(filter(None, (labels.subject, labels.vessel, pullback))),
            "frames": frames,
            "marks": {frame: each.marks for frame, each in opened.read.tracings.items() if each.marks},
            "segment": opened.read.segment,
            "pav_pct": volumes and volumes.pav_pct,
            "tav_mm3": volumes and volumes.tav_mm3,
            "length_mm": volumes and volumes.length_mm,
            "mla_mm2": measured.mla_mm2,
            "reason": measured.fault or measured.reason,
            "seen": measured.seen,
            "approved": bool(measured.seen) and opened.read.approved == measured.seen,
            "of_record": (of_record or self.reader).casefold() == self.reader.casefold(),
        }

    def contours(self, pullback: str, frame: int) -> Json:
        found = self._known(pullback).frames.get(frame)
        return {name: getattr(found.tracing, name) if found else None for name in BORDERS}

    def picture(self, pullback: str, frame: int) -> bytes:
        if not 0 <= frame < len(stack := self._stack(pullback)):
            raise UsageError(f"There is no frame {frame + 1}.")
        return jpeg(stack.read([frame])[0], 92)

    def long_view(self, pullback: str, angle_deg: int) -> Json:
        """A picture whose width spans the source's frames, and each border's two edges in it."""
        opened = self._known(pullback)
        plan, frames = (
            opened.plan,
            [each for each in opened.frames.values() if each.gated] or list(opened.frames.values()),
        )
        at, scans = self._scans(pullback, plan.borders_key)
        picture = spread_columns(cuts(scans, [angle_deg] * len(at)), at, (0, plan.ingested.count - 1), _LONG_VIEW_PX)
        shown = [frames[k] for k in evenly(len(frames), MOST_COLUMNS)]
        borders = {
            name: [(each.index, crossings_mm(plan, getattr(each, f"{name}_px"), angle_deg)) for each in shown]
            for name in BORDERS
        }
        return {"picture": data_url(picture), "borders": borders}

    def edit(self, pullback: str, edit: Edit, why: str) -> Edit:
        return apply_edit(self.study.find(pullback), self.reader, edit, why)

    def approve(self, pullback: str, seen: str) -> None:
        approve_read(self.study.find(pullback), self.reader, seen=seen)

    def _listed(self, case: Case) -> Json:
        labels, own = case.standing.labels, case.pullback.read_by(self.reader).read()
        second = bool(case.read) and not (own and own == case.read)
        doubts = [row.uncertainty or 0 for row in case.measured.frames if row.included] if case.measured else []
        return {
            "id": case.id,
            "subject": labels.subject,
            "vessel": labels.vessel,
            "failure": case.failure,
            "opens": bool(case.measured),
            "uncertainty": float(np.mean(sorted(doubts)[-10:])) if doubts else 0.0,
            "reader": case.read.reader if case.read else "",
            "approved_by": (own.reader if own and own.approved else "") if second else case.approved_by,
            "record_approved": bool(case.approved_by),
        }

    def _known(self, pullback: str) -> _Open:
        return self._open.get(pullback) or self._current(pullback)

    def _current(self, pullback: str) -> _Open:
        target = self.study.find(pullback)
        plan, read, last = Plan.of(target), target.read_by(self.reader).read(), self._open.get(pullback)
        if not plan.has_borders:
            raise UsageError(f"This pullback has no contours: {case_of(target).reason}.")
        if last and last.measured.key == measure_key(plan, read):
            frames, measured = last.frames, last.measured
        else:
            frames, measured = {each.index: each for each in analyse(plan, read)}, current_measures(plan, read)
        opened = _Open(plan, read or Read(self.reader), frames, measured)
        self._open = {name: each for name, each in list(self._open.items())[-3:] if name != pullback} | {
            pullback: opened
        }
        return opened

    def _open_stack(self, pullback: str) -> Stack:
        return open_frames(self.study.find(pullback).frames)

    def _read_scans(self, pullback: str, _borders_key: str) -> tuple[list[int], np.ndarray]:
        plan = self._known(pullback).plan
        frames = (plan.gated and plan.gated.beats) or plan.analysed_frames
        at = [frames[k] for k in evenly(len(frames), MOST_COLUMNS)]
        return at, small_scans(plan, at)


def scan_of(plan: Plan) -> Json:
    """What the page needs to lay out a pullback's pictures."""
    return {
        "count": plan.ingested.count,
        "pixel_mm": plan.pixel_mm.tolist(),
        "catheter_px": plan.ingested.catheter_px,
        "radius_mm": plan.radius_mm,
        "gated_source": bool(plan.calibration.gated),
    }
