import cv2
import numpy as np
import pytest
from helpers import images

from ivusflow.vessel.overlays import find_overlays, sample_pairs

RADIUS_PX = np.hypot(*np.mgrid[-127.5:128, -127.5:128])


def speckle():
    return np.random.default_rng(0).integers(20, 120, (40, 256, 256), np.uint8)


def masked(frames):
    out = np.empty_like(frames[0])
    find_overlays([(frames[a], frames[b]) for a, b in sample_pairs(len(frames))]).apply(frames[0], out)
    return out


def test_overlays_go_and_tissue_stays():
    frames = np.random.default_rng(0).integers(20, 120, (40, 200, 200), np.uint8)
    radius = np.hypot(*np.mgrid[-99.5:100, -99.5:100])
    frames[:, (radius > 90) | (radius < 10)] = 200
    frames[:, 99:101, 150:153] = 255
    out = masked(frames)
    assert out.max() < 120 and out[99:101, 150:153].min() >= 20
    assert (out == frames[0])[(radius > 12) & (radius < 80)].mean() > 0.99


def test_a_scan_off_the_middle_of_a_square_screen_is_found():
    screens = np.pad(images(count=60), ((0, 0), (10, 70), (66, 14)))
    mask = find_overlays([(screens[a], screens[b]) for a, b in sample_pairs(60)])
    assert mask.catheter_px == pytest.approx((66 + 127.5, 10 + 127.5), abs=1.5)


@pytest.mark.parametrize(("radius_px", "arc_deg"), [(14, 360), (20, 360), (20, 240), (28, 220)])
def test_a_steady_ring_down_is_not_taken_for_writing(radius_px, arc_deg):
    frames = speckle()
    for frame in frames:
        cv2.ellipse(frame, (128, 129), (radius_px, radius_px), 0, 90 - arc_deg / 2, 90 + arc_deg / 2, (255,), 2)
    assert (masked(frames) == frames[0])[RADIUS_PX < 120].all()


def test_close_ticks_are_painted_over_one_by_one():
    frames = speckle()
    frames[:, 127:129, 8::16] = 230
    out = masked(frames)[(RADIUS_PX > 16) & (RADIUS_PX < 120)]
    assert out.min() >= 20 and out.max() < 120


def test_a_name_beside_the_catheter_is_blanked():
    frames, ink = speckle(), np.zeros((256, 256), np.uint8)
    cv2.putText(ink, "Erika M", (104, 114), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,))
    frames[:, ink > 100] = 255
    assert not masked(frames)[ink > 100].any()
