"""What each stage's record must say for that stage to count as done."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..storage.files import digest
from ..storage.records import Gated, Ingested, Settings
from ..storage.study_folder import Pullback
from ..vessel.calibration import Calibration
from .standing import Standing, standing_of

# Raise this with any change to a stage that would change a number: studies then refuse to mix the two.
METHOD = 3
SCAN_RADIUS_MM = (2, 12)  # Outside these, the scale is wrong or the vessel is no coronary artery.
_SAMPLED_FRAMES = 100  # of a pullback in which no heartbeat is found


@dataclass(frozen=True)
class Plan:
    """A stored pullback under the study's settings and its own calibration, as they are now."""

    pullback: Pullback
    settings: Settings
    standing: Standing
    ingested: Ingested

    @classmethod
    def of(cls, pullback: Pullback) -> Plan:
        return cls(pullback, pullback.study.settings.get(), standing_of(pullback), pullback.ingested.get())

    @property
    def fault(self) -> str:
        return self.standing.fault or scale_fault(self.radius_mm)

    @property
    def radius_mm(self) -> float:
        return float(min(self.pixel_mm * self.ingested.reach_px))

    @property
    def pixel_mm(self) -> np.ndarray:
        return np.array(self.standing.calibration.pixel_mm)

    @property
    def catheter_mm(self) -> np.ndarray:
        return self.pixel_mm * self.ingested.catheter_px

    @cached_property
    def gate_key(self) -> str:
        timing = replace(self.standing.calibration, pixel_mm=None, beat_mm=None)
        return digest(self.settings, timing)

    @cached_property
    def views_key(self) -> str:
        return digest(self.settings, self.standing.calibration.pixel_mm, bool(self.standing.calibration.gated))

    @property
    def borders_key(self) -> str:
        return digest(self.views_key, self.gated.beats if self.gated else None)

    @cached_property
    def gated(self) -> Gated | None:
        gated = self.pullback.gated.read()
        return gated if gated and gated.key == self.gate_key else None

    @property
    def calibration(self) -> Calibration:
        """With the start and the stop drawn in to where the pictures show the catheter moving."""
        calibration = self.standing.calibration
        if self.gated and self.gated.moving:
            return replace(calibration, start_frame=self.gated.moving[0], stop_frame=self.gated.moving[1])
        return calibration

    @cached_property
    def analysed_frames(self) -> list[int]:
        """The frames that results are given for, before a reader adds any."""
        assert self.gated
        count = self.ingested.count
        if self.settings.frames == "all":
            return list(range(count))
        return self.gated.beats or list(range(0, count, -(-count // _SAMPLED_FRAMES)))

    def wanted_frames(self) -> set[int]:
        """Those, and every frame that a reader traced, so that the model can be scored there."""
        traced = (k for read in self.pullback.reads() for k, each in read.tracings.items() if each.drawn)
        return {*self.analysed_frames, *traced}

    def viewed_frames(self) -> list[int]:
        views = self.pullback.views.read()
        return views.frames if views and views.key == self.views_key else []

    @cached_property
    def fused_frames(self) -> set[int]:
        borders = self.pullback.borders.read()
        return set(borders.frames) if self.gated and borders and borders.key == self.borders_key else set()

    @property
    def has_borders(self) -> bool:
        return not self.fault and bool(self.fused_frames) and self.fused_frames >= set(self.analysed_frames)

    @property
    def awaits_model(self) -> bool:
        return not self.fault and not (self.has_borders and self.fused_frames >= self.wanted_frames())


def scale_fault(radius_mm: float) -> str:
    low, high = SCAN_RADIUS_MM
    if low <= radius_mm <= high:
        return ""
    return (
        f"at this pixel size the scan is {2 * radius_mm:.3g} mm across, and a coronary scan is {2 * low} to "
        f"{2 * high}; give the right pixel_mm in a manifest"
    )
