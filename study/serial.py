"""Matching each pair of visits, and the endpoints that follow."""

from dataclasses import dataclass, field

import numpy as np

from ..storage.arrays import DamagedFrames, open_frames
from ..storage.entries import PairEntry
from ..storage.files import Record, digest
from ..storage.study_folder import Study
from ..vessel.endpoints import Change, measure_change
from ..vessel.matching import LEAST_CONFIDENCE, Match, Surroundings, match_landmarks, match_visits, surroundings_of
from .analysis import Flag, ModelFrames
from .cases import Case
from .measurements import beat_columns
from .pairs import Pair, find_pairs
from .stages import Plan

_SHORT_MM = 10


@dataclass(frozen=True)
class Matched:
    key: str
    match: Match


@dataclass(frozen=True)
class Serial:
    """A pair with its match and its endpoints, as far as it has them."""

    pair: Pair
    reason: str = ""
    matched: Matched | None = None
    change: Change | None = None
    confirmed_by: str = ""
    flags: list[str] = field(default_factory=list)


def match_record(study: Study, pair: Pair) -> Record[Matched]:
    return Record(study.root / "matches" / f"{pair.name}.json", Matched, derived=True)


def serials_of(study: Study, cases: list[Case]) -> list[Serial]:
    return [serial_of(study, pair) for pair in find_pairs(cases)]


def serial_of(study: Study, pair: Pair, entry: PairEntry | None = None) -> Serial:
    """`entry` stands in for what readers have stored."""
    baseline, later = pair.baseline, pair.later
    if pair.reason or not (baseline and later):
        return Serial(pair, pair.reason)
    assert baseline.plan and later.plan and baseline.measured and later.measured
    entry = entry or study.pair(baseline.id, later.id).read()
    landmarks, plans = entry.landmarks if entry else [], (baseline.plan, later.plan)
    key = digest([(plan.borders_key, plan.calibration) for plan in plans], landmarks)
    matched = match_record(study, pair).read()
    if not matched or matched.key != key:
        try:
            matched = Matched(key, _match(plans, landmarks))
        except DamagedFrames as error:
            return Serial(pair, str(error))
    match, flags = matched.match, _differences(pair, *plans)
    confirmed_by = entry.confirmed_by if entry and entry.confirmed == key else ""
    if match.confidence is not None and match.confidence < LEAST_CONFIDENCE and not confirmed_by:
        return Serial(pair, "the two visits do not match; check their labels, or set landmarks", matched, flags=flags)
    first, second = (beat_columns(case.measured.frames) for case in (baseline, later) if case.measured)
    if not (change := measure_change(first, second, match.later_at(first[0]))):
        return Serial(pair, "no matched position can be measured at both visits", matched, flags=flags)
    if change.matched_length_mm < _SHORT_MM:
        flags.append("under_10mm")
    return Serial(pair, "", matched, change, confirmed_by, flags)


def positions_mm(plan: Plan) -> np.ndarray:
    positions = plan.calibration.positions_mm(plan.ingested.count)
    assert positions is not None
    return positions


def _match(plans: tuple[Plan, Plan], landmarks: list[tuple[int, int]]) -> Match:
    visits = _surroundings(plans[0]), _surroundings(plans[1])
    if not landmarks:
        return match_visits(*visits)
    baseline_mm, later_mm = map(positions_mm, plans)
    return match_landmarks(*visits, [(baseline_mm[a], later_mm[b]) for a, b in landmarks])


def _surroundings(plan: Plan) -> Surroundings:
    """From the model's own borders, so that a reader's corrections never move a match."""
    assert plan.gated
    model, beats, bands = ModelFrames.of(plan), plan.gated.beats, []
    for beat, frame in zip(beats, open_frames(plan.pullback.frames).each(beats), strict=True):
        bands.append(surroundings_of(frame, model.contours_px[model.row[beat], 1] * plan.pixel_mm, plan.pixel_mm))
        if {Flag.GUIDE_CATHETER, Flag.NO_VESSEL} & set(model.flags_of(beat)):
            bands[-1][:] = np.nan
    return Surroundings(positions_mm(plan)[beats], np.stack(bands))


def _differences(pair: Pair, *plans: Plan) -> list[str]:
    traits = {
        "other_console": [(plan.standing.console, np.round(plan.pixel_mm, 4).tolist()) for plan in plans],
        "other_speed": [(plan.calibration.speed_mm_s, plan.calibration.beat_mm) for plan in plans],
        "other_gating": [plan.gated and plan.gated.by for plan in plans],
    }
    return [flag for flag, (a, b) in traits.items() if a != b] + ["id_at_two_sites"] * pair.shared_id
