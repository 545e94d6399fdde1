"""What turns pixels and frame numbers into millimetres and seconds. Whatever is unknown stays None."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

# Wide enough for any console, and narrow enough to catch a value in the wrong unit.
PLAUSIBLE = {"pixel_mm": (0.003, 0.2), "fps": (0.1, 500), "speed_mm_s": (0.05, 50)}
FASTEST_HEART_HZ = 4


@dataclass(frozen=True)
class Calibration:
    pixel_mm: tuple[float, float] | None = None  # x, y
    fps: float | None = None
    speed_mm_s: float | None = None
    gated: bool | None = None
    manual: bool = False
    beat_mm: float | None = None  # how far a gated pullback moves from one frame to the next
    frame_steps: tuple[float, ...] | None = None  # each frame's time in units of 1 / fps, if uneven
    r_waves_s: tuple[float, ...] | None = None
    start_frame: int | None = None  # counted from 0, like every frame index in the code
    stop_frame: int | None = None

    @classmethod
    def given(
        cls, pixel_mm: float | None, fps: float | None, speed_mm_s: float | None, gated: bool | None
    ) -> "Calibration":
        """What a person can state, in a manifest or on the command line."""
        return cls(None if pixel_mm is None else (pixel_mm, pixel_mm), fps, speed_mm_s, gated)

    def stated(self) -> dict[str, Any]:
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        return {name: value for name, (value, default) in values.items() if value is not default}

    def implausible(self) -> str | None:
        for name, (low, high) in PLAUSIBLE.items():
            value = getattr(self, name)
            for number in () if value is None else np.atleast_1d(value):
                if not low <= number <= high:
                    return f"{name} is {number:g}, outside the plausible {low:g} to {high:g}"
        return None

    def differs_from(self, other: "Calibration") -> list[str]:
        """The names of the values that both state, and state differently."""
        mine, theirs = self.stated(), other.stated()
        return [name for name in mine if name in theirs and not _same(mine[name], theirs[name])]

    def steps(self, count: int) -> np.ndarray:
        return np.arange(count, dtype=float) if self.frame_steps is None else np.array(self.frame_steps)

    def moving(self, count: int) -> np.ndarray:
        """Which frames lie between the pullback's start and stop."""
        frame = np.arange(count)
        return (frame >= (self.start_frame or 0)) & (frame <= (self.stop_frame or count))

    @property
    def too_fast_for_beats(self) -> bool:
        return bool(self.gated and self.fps and self.fps > FASTEST_HEART_HZ)

    def no_positions(self) -> str | None:
        """Why frames have no position along the vessel, if they have none."""
        if self.manual:
            return "the catheter was not pulled back by a motor"
        if self.gated and self.beat_mm:
            return None
        if missing := [name for name in ("speed_mm_s", "fps") if getattr(self, name) is None]:
            return f"{' and '.join(missing)} not known"
        if self.too_fast_for_beats:
            return f"gated frames come once a heartbeat, yet fps is {self.fps:g}"
        return None

    def frame_mm(self, count: int) -> float | None:
        """The mean distance between frames while the catheter moves."""
        positions = self.positions_mm(count)
        return None if positions is None or not positions[-1] else float(positions[-1] / (self.moving(count).sum() - 1))

    def positions_mm(self, count: int) -> np.ndarray | None:
        """Each frame's distance from the start frame. The catheter stands still before it and after the stop."""
        if self.no_positions():
            return None
        steps = self.steps(count)
        moving = steps[self.moving(count)]
        steps = steps.clip(moving[0], moving[-1]) - moving[0]
        if self.gated and self.beat_mm:
            return (np.arange(count).clip(self.start_frame, self.stop_frame) - (self.start_frame or 0)) * self.beat_mm
        assert self.speed_mm_s and self.fps
        return steps * self.speed_mm_s / self.fps


def combine(layers: Mapping[str, Calibration]) -> tuple[Calibration, dict[str, str]]:
    """Take each value from the first layer that states it, and say which layer that was."""
    values, origins = {}, {}
    for origin, layer in layers.items():
        for name, value in layer.stated().items():
            if name not in values:
                values[name], origins[name] = value, origin
    rank = list(layers).index
    if "speed_mm_s" in values and "beat_mm" in values:
        # They are two statements of how far the catheter moves, so the same order holds between them.
        loser = "beat_mm" if rank(origins["speed_mm_s"]) < rank(origins["beat_mm"]) else "speed_mm_s"
        del values[loser], origins[loser]
    if "r_waves_s" in values and (own_fps := layers[origins["r_waves_s"]].fps):
        # R waves are timed on their own header's clock.
        values["r_waves_s"] = tuple(time * own_fps / values["fps"] for time in values["r_waves_s"])
    calibration = Calibration(**values)
    if calibration.manual:
        origins.pop("speed_mm_s", None)
        calibration = replace(calibration, speed_mm_s=None, beat_mm=None)
    return calibration, origins


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return math.isclose(a, b, rel_tol=1e-4)
