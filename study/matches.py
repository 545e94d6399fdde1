"""Matching two visits from their stored frames. It takes the model's own borders, so no reader's tracing moves it."""

from dataclasses import dataclass

import numpy as np

from ..storage.arrays import open_frames
from ..vessel.distortion import Correction, correction_for
from ..vessel.distortion_fit import Section, find_warps
from ..vessel.matching import Match, Surroundings, match_landmarks, match_visits, surroundings_of
from ..vessel.volumes import evenly
from .analysis import Flag, ModelFrames
from .stages import Plan

_FEWEST_SECTIONS, _MOST_SECTIONS, _APART_MM = 8, 32, 0.6  # of the pairs of frames that distortion is fitted to


def positions_mm(plan: Plan) -> np.ndarray:
    positions = plan.calibration.positions_mm(plan.ingested.count)
    assert positions is not None
    return positions


def find_match(plans: tuple[Plan, Plan], landmarks: list[tuple[int, int]]) -> tuple[Match, Correction | None]:
    """Where the two visits lie against each other, and the correction for rotational distortion if they need one."""
    baseline, later = map(_Visit.of, plans)
    around = baseline.surroundings(), later.surroundings()
    baseline_mm, later_mm = map(positions_mm, plans)
    marks_mm = [(baseline_mm[a], later_mm[b]) for a, b in landmarks]
    match = match_landmarks(*around, marks_mm) if landmarks else match_visits(*around)
    # A refused match is corrected too, since a reader may yet confirm it.
    return match, _correction(baseline, later, match)


@dataclass(frozen=True)
class _Visit:
    """A pullback's gated frames."""

    plan: Plan
    frames: np.ndarray
    position_mm: np.ndarray
    contours_mm: np.ndarray
    shows_vessel: np.ndarray

    @classmethod
    def of(cls, plan: Plan) -> _Visit:
        assert plan.gated
        model, beats = ModelFrames.of(plan), np.array(plan.gated.beats)
        rows = [model.row[beat] for beat in plan.gated.beats]
        blind = model.flags[Flag.GUIDE_CATHETER] | model.flags[Flag.NO_VESSEL]
        return cls(plan, beats, positions_mm(plan)[beats], model.contours_px[rows] * plan.pixel_mm, ~blind[rows])

    def surroundings(self) -> Surroundings:
        images = zip(open_frames(self.plan.pullback.frames).each(self.frames.tolist()), self.contours_mm, strict=True)
        bands = np.stack([surroundings_of(image, eem, self.plan.pixel_mm) for image, (_, eem) in images])
        bands[~self.shows_vessel] = np.nan
        return Surroundings(self.position_mm, bands)

    def sections(self, beats: np.ndarray) -> list[Section]:
        plan = self.plan
        images = open_frames(plan.pullback.frames).each(self.frames[beats].tolist())
        return [
            Section.of(image, eem, plan.catheter_mm, plan.pixel_mm, plan.radius_mm)
            for image, eem in zip(images, self.contours_mm[beats, 1], strict=True)
        ]


def _correction(baseline: _Visit, later: _Visit, match: Match) -> Correction | None:
    apart_mm = np.abs(match.later_at(baseline.position_mm)[:, None] - later.position_mm)
    nearest, moved = apart_mm.argmin(1), np.diff(baseline.position_mm, prepend=-np.inf) > 0
    usable = np.flatnonzero(moved & (apart_mm.min(1) < _APART_MM) & baseline.shows_vessel & later.shows_vessel[nearest])
    if len(usable) < _FEWEST_SECTIONS:
        return None
    chosen = usable[evenly(len(usable), _MOST_SECTIONS)]
    turn_deg = match.turn_at(baseline.position_mm[chosen])
    warps = find_warps(baseline.sections(chosen), later.sections(nearest[chosen]), turn_deg)
    contours_mm = [
        visit.contours_mm[beats] - visit.plan.catheter_mm
        for visit, beats in ((baseline, usable), (later, nearest[usable]))
    ]
    return correction_for(warps, baseline.position_mm[usable], contours_mm)
