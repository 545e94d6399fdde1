"""A pullback's frames as one reader sees them: the model's borders, overruled by that reader's work."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..models.voting import Borders
from ..storage.border_files import load_arrays
from ..storage.entries import Read, Tracing
from ..vessel.agreement import jaccard
from ..vessel.contours import POINTS, centroid, from_radii, to_radii
from ..vessel.findings import Finding
from .stages import Plan

MODEL = "model"
_MOST_HIDDEN_DEG, _LEAST_ARC_DEG = 90, 10
_SAME_JACCARD = 0.98  # Rounding to whole pixels leaves more overlap than this.


class Flag(StrEnum):
    SHADOW = "shadow"
    BEYOND_FIELD = "beyond_field"
    SIDE_BRANCH = "side_branch"
    STENT = "stent"
    GUIDE_CATHETER = "guide_catheter"
    NO_VESSEL = "no_vessel"
    STILL = "catheter_still"
    OUTSIDE_SEGMENT = "outside_segment"
    LEFT_OUT = "left_out_by_reader"
    RESTORED = "restored_by_reader"
    ONE_BORDER = "one_border"


@dataclass(frozen=True)
class Frame:
    index: int
    lumen_px: np.ndarray | None
    eem_px: np.ndarray | None
    drawn_by: str
    gated: bool
    position_mm: float | None
    included: bool
    flags: list[Flag]
    shadow_deg: float | None
    uncertainty_mm: float | None

    @property
    def tracing(self) -> Tracing:
        lumen, eem = (None if each is None else each.tolist() for each in (self.lumen_px, self.eem_px))
        return Tracing(lumen, eem)


@dataclass(frozen=True)
class ModelFrames:
    """The model's fused borders, and what follows from its findings, for each frame that it has seen."""

    row: dict[int, int]
    contours_px: np.ndarray
    spread_mm: np.ndarray
    shadow_deg: np.ndarray
    hidden_deg: np.ndarray
    flags: dict[Flag, np.ndarray]

    @classmethod
    def of(cls, plan: Plan) -> ModelFrames:
        frames, arrays = load_arrays(plan.pullback.borders)
        borders = Borders(**arrays)
        contours_px = borders.contours_mm / plan.pixel_mm
        reach = (contours_px[:, 1] - plan.ingested.catheter_px) / plan.ingested.reach_px
        beyond = np.linalg.norm(reach, axis=-1) > 0.97
        # A doubtful ray counts in part. If it were all or nothing, the least noise would swing the arc by degrees.
        shadow = np.interp(borders.findings[:, Finding.SHADOW.row], (0.1, 0.9), (0, 1))
        shadow_deg, hidden_deg = 360 * shadow.mean(1), 360 * np.maximum(shadow, beyond).mean(1)
        flags = {
            Flag.SHADOW: (hidden_deg > _MOST_HIDDEN_DEG) & (shadow_deg > _LEAST_ARC_DEG),
            Flag.BEYOND_FIELD: 360 * beyond.mean(1) > _LEAST_ARC_DEG,
            Flag.SIDE_BRANCH: 360 * (borders.findings[:, Finding.SIDE_BRANCH.row] > 0.5).mean(1) > _LEAST_ARC_DEG,
        } | {
            Flag(whole): borders.findings[:, whole.row].mean(1, dtype=float) > 0.5
            for whole in (Finding.STENT, Finding.GUIDE_CATHETER, Finding.NO_VESSEL)
        }
        row = {frame: k for k, frame in enumerate(frames)}
        return cls(row, contours_px, borders.spread_mm.astype(float), shadow_deg, hidden_deg, flags)

    def flags_of(self, frame: int) -> list[Flag]:
        return [flag for flag, raised in self.flags.items() if raised[self.row[frame]]]


def analyse(plan: Plan, read: Read | None, model: ModelFrames | None = None) -> list[Frame]:
    """Every frame that has contours, in order."""
    assert plan.gated
    model, read, count = model or ModelFrames.of(plan), read or Read(""), plan.ingested.count
    moved = {found: to for found, to in read.moved.items() if found in plan.gated.beats}
    beats = {moved.get(beat, beat) for beat in plan.gated.beats}
    analysed = set(plan.analysed_frames)
    shown = analysed if plan.settings.frames == "all" else analysed - set(moved)
    traced = {frame for frame, tracing in read.tracings.items() if tracing.lumen or tracing.eem}
    found_at = {to: found for found, to in moved.items()}
    positions, moving = plan.calibration.positions_mm(count), plan.calibration.moving(count)
    verdict = np.full(count, -1)
    for each in read.ranges:
        verdict[each.first : each.last + 1] = each.included
    first, last = read.segment or (0, count)

    frames = []
    for index in sorted(shown | beats | traced):
        tracing = read.tracings.get(index, Tracing())
        # A frame that a reader moved to keeps the findings of the frame that it replaces.
        seen_at = index if index in analysed else found_at.get(index, index)
        row = model.row[seen_at] if seen_at in analysed else None  # Others are segmented only to be scored.
        lumen, eem = _nested(tracing, None if row is None else model.contours_px[row])
        flags = [] if row is None else model.flags_of(seen_at)
        unseen = row is not None and (model.hidden_deg[row] > _MOST_HIDDEN_DEG or Flag.NO_VESSEL in flags)
        usable = not {Flag.STENT, Flag.GUIDE_CATHETER} & set(flags) and bool(moving[index])
        included, wanted = usable and not unseen, verdict[index]
        if usable and unseen and wanted < 0 and row is not None and _traced_anew(tracing, model.contours_px[row]):
            wanted = 1
        if not moving[index]:
            flags.append(Flag.STILL)
        if wanted >= 0 and included != wanted:
            included = not included
            flags.append(Flag.RESTORED if included else Flag.LEFT_OUT)
        for flag, raised in (
            (Flag.OUTSIDE_SEGMENT, not first <= index <= last),
            (Flag.ONE_BORDER, lumen is None or eem is None),
        ):
            if raised:
                included = False
                flags.append(flag)
        own = [k for k, drawn in enumerate((tracing.lumen, tracing.eem)) if not drawn]
        frames.append(
            Frame(
                index=index,
                lumen_px=lumen,
                eem_px=eem,
                drawn_by=MODEL if len(own) == 2 else read.reader,
                gated=index in beats,
                position_mm=None if positions is None else float(positions[index]),
                included=included,
                flags=flags,
                shadow_deg=None if row is None else float(model.shadow_deg[row]),
                uncertainty_mm=float(model.spread_mm[row, own].mean()) if row is not None and own else None,
            )
        )
    return frames


def _traced_anew(tracing: Tracing, model_px: np.ndarray) -> bool:
    """Whoever traced both borders in another tool could see them, unless the EEM is only our own export come back."""
    return tracing.imported and len(tracing.drawn) == 2 and jaccard(np.array(tracing.eem), model_px[1]) < _SAME_JACCARD


def _nested(tracing: Tracing, model_px: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The reader's borders, and the model's for the rest. Where the two cross, the model's gives way."""
    lumen, eem = (np.array(points) if points else None for points in (tracing.lumen, tracing.eem))
    if model_px is None or (lumen is not None and eem is not None):
        return lumen, eem
    if lumen is not None:
        return lumen, _giving_way(model_px[1], lumen, np.maximum)
    if eem is not None:
        return _giving_way(model_px[0], eem, np.minimum), eem
    return model_px[0], model_px[1]


def _giving_way(own: np.ndarray, drawn: np.ndarray, keep: np.ufunc) -> np.ndarray:
    centre = centroid(drawn)
    radii = to_radii(own, centre, POINTS)
    kept = keep(radii, to_radii(drawn, centre, POINTS))
    return own if (kept == radii).all() else from_radii(np.maximum(kept, 0.5), centre)
