import numpy as np
import pytest
from helpers import CONSOLE, images

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.vessel.gating import motion, stillest_frames
from ivusflow.vessel.overlays import find_overlays, sample_pairs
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


def test_overlays_go_and_tissue_stays():
    frames = np.random.default_rng(0).integers(20, 120, (40, 200, 200), np.uint8)
    radius = np.hypot(*np.mgrid[-99.5:100, -99.5:100])
    frames[:, (radius > 90) | (radius < 10)] = 200
    frames[:, 99:101, 150:153] = 255
    mask, out = find_overlays([(frames[a], frames[b]) for a, b in sample_pairs(40)]), np.empty((200, 200), np.uint8)
    mask.apply(frames[0], out)
    assert out.max() < 120 and out[99:101, 150:153].min() >= 20
    assert (out == frames[0])[(radius > 12) & (radius < 80)].mean() > 0.99


def test_a_scan_off_the_middle_of_a_square_screen_is_found():
    screens = np.pad(images(count=60), ((0, 0), (10, 70), (66, 14)))
    mask = find_overlays([(screens[a], screens[b]) for a, b in sample_pairs(60)])
    assert mask.catheter_px == pytest.approx((66 + 127.5, 10 + 127.5), abs=1.5)
