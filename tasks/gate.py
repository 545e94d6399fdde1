"""Gate: one frame a heartbeat."""

from collections.abc import Iterator

import numpy as np

from ..storage.arrays import SHARD, Stack, open_frames, set_scale
from ..storage.records import Gated
from ..study.stages import Plan
from ..vessel.errors import PullbackError
from ..vessel.gating import frames_at_r_waves, motion, stillest_frames
from ..vessel.standstill import moving_beats
from .progress import tick

_NO_BEAT = "no heartbeat was found (if its frames are already one a heartbeat, say that it is gated)"


def gate(plan: Plan) -> None:
    if plan.fault:
        raise PullbackError(plan.fault)
    calibration, count = plan.standing.calibration, plan.ingested.count
    set_scale(plan.pullback.frames, (float(plan.pixel_mm[0]), float(plan.pixel_mm[1])), calibration.frame_mm(count))
    if plan.gated:
        return
    small = open_frames(plan.pullback.frames, small=True)
    if calibration.gated:
        beats, by = np.arange(count), "source"
    elif (beats := _by_ecg(plan)) is not None:
        by = "ecg"
    elif (beats := stillest_frames(motion(_blocks(small)), calibration.fps)) is not None:
        by = "image"
    else:
        plan.pullback.gated.write(Gated(plan.gate_key, [], "", _NO_BEAT))
        return
    plan.pullback.gated.write(Gated(plan.gate_key, beats.tolist(), by, moving=_moving(plan, small, beats)))


def _by_ecg(plan: Plan) -> np.ndarray | None:
    """R waves that stop partway, as when a lead comes off, are not used."""
    calibration, count = plan.standing.calibration, plan.ingested.count
    if not (calibration.r_waves_s and calibration.fps):
        return None
    times_s = calibration.steps(count) / calibration.fps
    beats = frames_at_r_waves(np.array(calibration.r_waves_s), times_s)
    return beats if len(beats) > 1 and np.diff([0, *times_s[beats], times_s[-1]]).max() < 4 else None


def _moving(plan: Plan, small: Stack, beats: np.ndarray) -> tuple[int, int] | None:
    """The first and the last frame in motion, if the pictures show a standstill that the header does not."""
    calibration, count = plan.standing.calibration, plan.ingested.count
    stated = np.flatnonzero(calibration.moving(count))
    beats = beats[(beats >= stated[0]) & (beats <= stated[-1])]
    if calibration.manual or len(beats) < 2:
        return None
    first, last = moving_beats(small.each(beats.tolist()))
    if (first, last) == (0, len(beats) - 1):
        return None
    return int(beats[first] if first else stated[0]), int(beats[last] if last < len(beats) - 1 else stated[-1])


def _blocks(small: Stack) -> Iterator[np.ndarray]:
    for start in range(0, len(small), 4 * SHARD):
        tick(start / len(small))
        yield small.read(slice(start, start + 4 * SHARD))
