from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import ellipse
from hypothesis import given
from hypothesis import strategies as st

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import BEAMS, Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.vessel.contours import area, centroid
from ivusflow.vessel.distortion import correction_for, true_share, unwarped, warped
from ivusflow.vessel.distortion_fit import Section, find_warps

CONSOLE = replace(Console.random(np.random.default_rng(3), size_px=256, frequency=0.5), field_mm=5.5)
PIXEL_MM = np.full(2, CONSOLE.pixel_mm)
CATHETER_MM, BEATS = 127.5 * PIXEL_MM, 16
WARPS = st.tuples(st.complex_numbers(max_magnitude=0.4), st.complex_numbers(max_magnitude=0.1)).map(np.array)


def beats(seed, error_beams, phase=0.0, start_mm=0.0):
    """Pictures of one artery, a frame a beat, with their borders as shown and each picture's turn."""
    artery = Artery(np.random.default_rng(4), 40, radius_mm=2.2, burden=0.45, lesions=0.3)
    console = replace(CONSOLE, distortion=error_beams * np.sin(np.arange(BEAMS) * (2 * np.pi / BEAMS) + phase))
    protocol = Protocol(BEATS, 1, 1.0, heart_rate_bpm=60, irregularity=0, start_mm=start_mm)
    pullback = Pullback(np.random.default_rng(seed), artery, console, protocol)
    pullback._r_waves_s = np.arange(BEATS + 1.0)
    frames = list(pullback)
    contours_mm = np.array([[frame.lumen_px, frame.eem_px] for frame in frames]) * PIXEL_MM
    return [frame.image for frame in frames], contours_mm, np.degrees([pullback._pose(k)[2] for k in range(BEATS)])


def fitted(baseline, later):
    """The warps, from turns that are a few degrees off, as a match's are."""
    sections = (
        [
            Section.of(image, eem, CATHETER_MM, PIXEL_MM, CONSOLE.field_mm)
            for image, (_, eem) in zip(*each[:2], strict=True)
        ]
        for each in (baseline, later)
    )
    return find_warps(*sections, later[2] - baseline[2] + 3)


def correction(baseline, later):
    return correction_for(
        fitted(baseline, later), np.arange(BEATS), [each[1] - CATHETER_MM for each in (baseline, later)]
    )


def pav(areas):
    return 100 - 100 * areas[:, 0].sum() / areas[:, 1].sum()


@given(WARPS, st.complex_numbers(min_magnitude=0.1, max_magnitude=6))
def test_a_warp_keeps_depth_and_can_be_undone(warp, point):
    moved = unwarped(np.array(point), warp)
    assert (abs(moved), warped(moved, warp)) == pytest.approx((abs(point), point), abs=1e-3)


@given(st.floats(-0.3, 0.3), st.floats(-1.5, 1.5))
def test_the_area_of_a_circle_beside_the_catheter_follows_the_formula(amplitude, offset_mm):
    """Half the integral of r² (1 + a cos φ) over φ, where r reaches a circle of radius 2 from a point inside it."""
    angle = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    reach = offset_mm * np.cos(angle) + np.sqrt(4 - (offset_mm * np.sin(angle)) ** 2)
    share = true_share(ellipse(2, centre=(offset_mm, 0), points=512), np.array([1j * amplitude, 0]))
    assert share == pytest.approx(np.mean(reach**2 * (1 + amplitude * np.cos(angle))) / 4, abs=1e-3)


@pytest.mark.parametrize(
    ("first", "second"), [((0, 0), (14, 0)), ((12, 0), (12, 0))], ids=["at one visit", "the same at both"]
)
def test_most_of_a_false_change_is_taken_out(first, second):
    baseline, later = beats(1, *first), beats(2, *second)
    before, shown = pav(area(baseline[1])), area(later[1])
    false, left = (pav(each) - before for each in (shown, shown * correction(baseline, later).at(np.arange(BEATS)).T))
    assert abs(false) > 1 and abs(left) < abs(false) / 3


def test_a_vessel_that_has_grown_is_not_corrected_back():
    images, contours_mm, turn_deg = beats(2, 0)
    pixels = np.stack(np.meshgrid(np.arange(256), np.arange(256)), -1) * PIXEL_MM

    def spread(points, centre, added_mm2):
        """Tissue gives way and keeps its own area."""
        squared = np.square(points - centre).sum(-1, keepdims=True) + 1e-9
        return centre + (points - centre) * np.sqrt((1 + added_mm2 / np.pi / squared).clip(0))

    centres = centroid(contours_mm[:, 1])
    sources = [(spread(pixels, centre, -1.5) / PIXEL_MM).astype(np.float32) for centre in centres]
    images = [cv2.remap(image, source, None, cv2.INTER_LINEAR) for image, source in zip(images, sources, strict=True)]
    grown = spread(contours_mm, centres[:, None, None], 1.5)
    assert pav(area(contours_mm)) - pav(area(grown)) > 3
    assert correction(beats(1, 0), (images, grown, turn_deg)) is None


def test_sections_from_other_places_give_no_warp():
    assert not fitted(beats(1, 12), beats(2, 12, start_mm=20)).any()
