"""Matching each pair of visits, and the endpoints that follow."""

from dataclasses import dataclass, field

import numpy as np

from ..storage.arrays import DamagedFrames
from ..storage.entries import PairEntry
from ..storage.files import Record, digest
from ..storage.study_folder import Study
from ..vessel.distortion import Correction
from ..vessel.endpoints import Beats, Change, measure_change, pav_doubt
from ..vessel.matching import LEAST_CONFIDENCE, Match
from .cases import Case
from .matches import find_match
from .measurements import FrameRow, beat_columns
from .pairs import Pair, find_pairs
from .stages import Plan

_SHORT_MM = 10
# In points of PAV. docs/figures.md gives the errors on each side of them.
_FLAGGED_DOUBT, _MOST_DOUBT, _MOST_UNEVENNESS = 5, 8, 3
# These name neither visit, since readers who are blind to their order see them.
_TOO_UNEVEN = "the visits differ as unevenly as two vessels would; check their labels, and confirm the match"
_TOO_UNSURE = "the model is too unsure of its borders; have a reader correct and approve both visits"


@dataclass(frozen=True)
class Matched:
    key: str
    match: Match
    correction: Correction | None


@dataclass(frozen=True)
class Serial:
    """A pair with its match and its endpoints, as far as it has them."""

    pair: Pair
    reason: str = ""
    matched: Matched | None = None
    change: Change | None = None
    confirmed_by: str = ""
    flags: list[str] = field(default_factory=list)

    @property
    def held_back(self) -> bool:
        """Whether the visits match and can be measured, but a reader must look before they get an endpoint."""
        return self.reason in (_TOO_UNEVEN, _TOO_UNSURE)

    @property
    def awaits_confirmation(self) -> bool:
        return not self.confirmed_by and (self.change is not None or self.held_back)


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
            matched = Matched(key, *find_match(plans, landmarks))
        except DamagedFrames as error:
            return Serial(pair, str(error))
    match, flags = matched.match, _differences(pair, *plans)
    confirmed_by = entry.confirmed_by if entry and entry.confirmed == key else ""
    if match.confidence is not None and match.confidence < LEAST_CONFIDENCE and not confirmed_by:
        return Serial(pair, "the two visits do not match; check their labels, or set landmarks", matched, flags=flags)
    first, second = (beat_columns(case.measured.frames) for case in (baseline, later) if case.measured)
    scale = matched.correction and matched.correction.at(first[0])
    if not (change := measure_change(first, second, match.later_at(first[0]), scale)):
        return Serial(pair, "no matched position can be measured at both visits", matched, flags=flags)
    if change.matched_length_mm < _SHORT_MM:
        flags.append("under_10mm")
    if matched.correction:
        flags.append("distortion_corrected")
    doubts = (
        (baseline, _doubt(baseline.measured.frames, first, match.baseline_at(second[0][[0, -1]]))),
        (later, _doubt(later.measured.frames, second, match.later_at(first[0][[0, -1]]))),
    )
    if any(doubt > _FLAGGED_DOUBT for _, doubt in doubts):
        flags.append("uncertain_borders")
    # A change that comes and goes along the vessel is how a lost border shows, and a match with another vessel.
    uneven = change.pav_change_unevenness > _MOST_UNEVENNESS
    most = _FLAGGED_DOUBT if uneven else _MOST_DOUBT
    if any(doubt > most and not case.approved_by for case, doubt in doubts):
        return Serial(pair, _TOO_UNSURE, matched, None, confirmed_by, flags)
    if uneven and not confirmed_by:
        return Serial(pair, _TOO_UNEVEN, matched, flags=flags)
    return Serial(pair, "", matched, change, confirmed_by, flags)


def _doubt(rows: list[FrameRow], beats: Beats, span_mm: np.ndarray) -> float:
    """How unsure the model is of the borders that it drew in the span that the other visit covers."""
    position, lumen, eem, included = beats
    counted = included & (position >= span_mm[0]) & (position <= span_mm[1])
    uncertainty_mm = np.array([row.uncertainty or 0 for row in rows if row.gated])
    return pav_doubt(lumen[counted], eem[counted], uncertainty_mm[counted]) if counted.any() else 0


def _differences(pair: Pair, *plans: Plan) -> list[str]:
    traits = {
        "other_console": [(plan.standing.console, np.round(plan.pixel_mm, 4).tolist()) for plan in plans],
        "other_speed": [(plan.calibration.speed_mm_s, plan.calibration.beat_mm) for plan in plans],
        "other_gating": [plan.gated and plan.gated.by for plan in plans],
    }
    return [flag for flag, (a, b) in traits.items() if a != b] + ["id_at_two_sites"] * pair.shared_id
