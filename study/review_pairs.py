"""What the review page shows of two visits: A and B, without ids, contours, order or change."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..storage.files import digest
from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from .cases import case_of, cases_of
from .confirming import entry_of, settle_match
from .matches import positions_mm
from .pairs import Pair, find_pairs
from .review_pullbacks import Json, scan_of
from .serial import serial_of


@dataclass
class PairDesk:
    study: Study
    reader: str
    _pairs: dict[str, Pair] | None = None  # by a name that does not tell the two visits apart

    def work_list(self) -> list[Json]:
        self._pairs = {digest(pair.name): pair for pair in find_pairs(cases_of(self.study)) if not pair.reason}
        rows = [{"id": name} | self._summary(pair) for name, pair in self._pairs.items()]
        return sorted(rows, key=lambda row: (bool(row["confirmed_by"]), row["confidence"] or 0, row["id"]))

    def pullback(self, name: str, side: Literal["A", "B"]) -> str:
        pair = self._find(name)
        case = pair.baseline if (side == "A") == entry_of(self.study, pair).baseline_is_a else pair.later
        assert case
        return case.id

    def state(self, name: str) -> Json:
        pair = self._find(name, fresh=True)
        entry, serial = entry_of(self.study, pair), serial_of(self.study, pair)
        if not serial.matched:
            raise UsageError("These visits cannot be matched at present.")
        plans = [case.plan for case in (pair.baseline, pair.later) if case and case.plan]
        beats = [plan.gated.beats for plan in plans if plan.gated]
        first_mm, later_mm = (positions_mm(plan)[own] for plan, own in zip(plans, beats, strict=True))
        match = serial.matched.match
        # Each beat's place on the baseline's axis, and the turn that lines it up with the baseline.
        places = [first_mm, match.baseline_at(later_mm)]
        turns = [0 * first_mm, -match.turn_at(places[1])]
        a, b = (0, 1) if entry.baseline_is_a else (1, 0)
        # Told from A's side, so that neither visit is known by being the one that stays put.
        own_mm = (first_mm, later_mm)[a]
        b_places = places[b] + np.interp(places[b], places[a], own_mm - places[a])
        b_turns = turns[b] - np.interp(places[b], places[a], turns[a])
        sides = {"A": (a, own_mm, 0 * own_mm), "B": (b, b_places, b_turns)}
        return (
            self._summary(pair)
            | {
                side: scan_of(plans[k])
                | {"beats": beats[k], "place_mm": at.round(2).tolist(), "turn_deg": (turn.round() + 0).tolist()}
                for side, (k, at, turn) in sides.items()
            }
            | {"landmarks": [(each[a], each[b]) for each in entry.landmarks], "seen": serial.matched.key}
        )

    def settle(self, name: str, seen: str, landmarks: list[tuple[int, int]] | None) -> None:
        pair = self._find(name, fresh=True)
        if landmarks and not entry_of(self.study, pair).baseline_is_a:
            landmarks = [(b, a) for a, b in landmarks]
        settle_match(self.study, pair, self.reader, landmarks, seen)

    def _summary(self, pair: Pair) -> Json:
        serial = serial_of(self.study, pair)
        return {
            "title": f"{pair.labels.subject} · {pair.labels.vessel}",
            "confidence": serial.matched and serial.matched.match.confidence,
            "confirmed_by": serial.confirmed_by,
            "reason": serial.reason,
        }

    def _find(self, name: str, *, fresh: bool = False) -> Pair:
        if self._pairs is None:
            self.work_list()
        if not self._pairs or not (pair := self._pairs.get(name)):
            raise UsageError("There is no such pair of visits.")
        if not fresh:
            return pair
        pairs = find_pairs([case_of(case.pullback) for case in (pair.baseline, pair.later) if case])
        if len(pairs) != 1 or pairs[0].reason:
            raise UsageError("These two pullbacks are no longer a pair.")
        return pairs[0]
