import numpy as np
import pytest
from helpers import CONSOLE

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.vessel.gating import motion, stillest_frames
from ivusflow.vessel.standstill import moving_beats


def recording(protocol):
    rng = np.random.default_rng(4)
    pullback = Pullback(rng, Artery(rng, 20), CONSOLE, protocol)
    return pullback.r_waves_s, np.stack([frame.image for frame in pullback])


@pytest.mark.parametrize(
    "rhythm", [{"heart_rate_bpm": 125}, {"ectopic": 0.2}, {"irregularity": 0.2, "heart_rate_bpm": 95}]
)
def test_gated_frames_lie_at_the_r_waves_and_shuffled_frames_have_none(rhythm):
    r_waves_s, frames = recording(Protocol(240, 24, **rhythm))
    picked_s = stillest_frames(motion(np.array_split(frames, 3)), 24) / 24
    inside = r_waves_s[(r_waves_s > 0.1) & (r_waves_s < 9.8)]
    assert np.abs(inside[:, None] - picked_s).min(1).max() <= 0.067 and len(picked_s) <= len(inside) + 2
    assert stillest_frames(motion([np.random.default_rng(0).permutation(frames)]), 24) is None


def test_a_catheter_that_stands_at_either_end_is_seen():
    r_waves_s, frames = recording(Protocol(260, 10, 1.0, still_s=(7, 6)))
    beats = frames[(r_waves_s * 10).round().astype(int)]
    first, last = moving_beats(beats)
    assert (r_waves_s[first], r_waves_s[last]) == pytest.approx((7, 20), abs=0.9)
    assert moving_beats(beats[first + 1 : last]) == (0, last - first - 2)


@pytest.mark.parametrize("seed", [0, 3, 20])
def test_a_short_standstill_is_told_from_an_even_stretch_of_vessel(seed):
    def beats(still_s):
        rng = np.random.default_rng(seed)
        protocol = Protocol(40, 1.25, heart_rate_bpm=75, irregularity=0, still_s=(still_s, 0))
        pullback = Pullback(rng, Artery(rng, 20), Console.random(rng, size_px=128), protocol)
        pullback._stillness = 0  # These frames are a beat apart, and no speckle lasts through systole.
        return [frame.image for frame in pullback]

    moving = beats(0)  # Each of these has a few beats in a row that look alike.
    assert {moving_beats(moving[start : start + 20]) for start in range(20)} == {(0, 19)}
    assert moving_beats(beats(3.2)) == (4, 39)
