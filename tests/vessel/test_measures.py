import numpy as np
import pytest
from helpers import ellipse
from hypothesis import given
from hypothesis import strategies as st

from ivusflow.vessel.calibration import Calibration, combine
from ivusflow.vessel.endpoints import measure_change
from ivusflow.vessel.measures import measure_frame
from ivusflow.vessel.volumes import beat_lengths_mm, measure_volumes

sizes, turns, shifts = st.floats(0.8, 3), st.floats(0, 7), st.floats(-0.3, 0.3)


@given(sizes, st.floats(1, 1.6), turns, shifts)
def test_an_ellipse_has_its_analytic_area_and_diameters(b, ratio, turn, shift):
    lumen = ellipse(ratio * b, b, (5 + shift, 4), turn=turn)
    found = measure_frame(lumen, ellipse(6, centre=(5, 4)))
    expected = (np.pi * ratio * b * b, 2 * b, 2 * ratio * b, 100 * (1 - ratio * b * b / 36))
    measured = (found.lumen_mm2, found.lumen_min_diameter_mm, found.lumen_max_diameter_mm, found.plaque_burden_pct)
    assert measured == pytest.approx(expected, rel=0.005)


def test_eccentric_circles_have_their_analytic_thickness():
    found = measure_frame(ellipse(1.5, centre=(0.3, 0)), ellipse(2, centre=(0, 0)))
    assert (found.min_thickness_mm, found.max_thickness_mm, found.eccentricity) == pytest.approx(
        (0.2, 0.8, 0.75), rel=0.005
    )


def test_a_beat_stands_for_half_of_each_gap_up_to_two_median_beats():
    assert beat_lengths_mm(np.array([0, 1, 2, 3, 13, 14.0])).tolist() == [0.5, 1, 1, 2, 2, 0.5]


def test_a_cone_in_a_cylinder_has_its_analytic_volumes():
    z = np.linspace(0, 20, 61)
    found = measure_volumes(z, np.pi * (1 + z / 40) ** 2, np.full(61, 4 * np.pi), np.ones(61, bool))
    lumen_mm3 = np.pi * 20 * (1 + 1.5 + 1.5**2) / 3
    expected = (20, lumen_mm3, 80 * np.pi - lumen_mm3, 100 - 100 * lumen_mm3 / (80 * np.pi))
    assert (found.length_mm, found.lumen_mm3, found.tav_mm3, found.pav_pct) == pytest.approx(expected, rel=0.005)
    assert (found.tav_1mm_mm3, found.pav_1mm_pct) == pytest.approx(expected[2:], rel=0.005)


def test_references_lesions_and_frames_left_out_by_hand():
    lumen, eem = np.array([20, 8, 5, 2, 5, 1, 6, 30.0]), np.array([25, 10, 10, 12, 10, 10, 8, 40.0])
    found = measure_volumes(np.array([0, 8, 10, 12, 14, 16, 18, 26.0]), lumen, eem, np.arange(8) != 5)
    assert (found.mla_position_mm, found.reference_lumen_mm2, found.length_mm) == (12, 7, 22)
    assert (found.area_stenosis_pct, found.remodelling_index) == pytest.approx((100 * 5 / 7, 12 / 9))
    assert found.pav_pct == pytest.approx(100 * (20 + 8 + 10 + 20 + 10 + 8 + 40) / (100 + 40 + 20 + 24 + 20 + 32 + 160))
    assert [(each.from_mm, each.to_mm) for each in found.lesions] == [(10, 14)]


def test_a_manifest_beats_a_header_which_beats_a_flag():
    layers = {
        "manifest": Calibration(fps=15),
        "header": Calibration(fps=30, speed_mm_s=1),
        "flag": Calibration((0.02, 0.02), 10, 2),
    }
    assert combine(layers) == (
        Calibration((0.02, 0.02), 15, 1),
        {"fps": "manifest", "speed_mm_s": "header", "pixel_mm": "flag"},
    )


def beats(z, plaque, included=None):
    return z, 12 - plaque, np.full(len(z), 12.0), np.ones(len(z), bool) if included is None else included


def test_stretch_is_not_growth_and_only_the_shared_segment_counts():
    z, later_z = np.arange(0, 40.1, 0.5), np.arange(0, 40, 0.43)

    def plaque(at):
        return 4 + 3 * np.exp(-(((at - 22) / 5) ** 2))

    change = measure_change(beats(z, plaque(z)), beats(later_z, plaque(10 + later_z / 1.1)), (z - 10) * 1.1)
    assert (change.matched_length_mm, change.tav_change_mm3, change.pav_change) == pytest.approx(
        (30.25, 0, 0), abs=0.02
    )
    assert change.worst_10mm_from_mm == pytest.approx(17.25, abs=0.3)


def test_a_pair_that_is_not_corrected_reports_no_correction_at_all():
    rng = np.random.default_rng(0)
    for z in map(np.arange, range(20, 60)):
        assert measure_change(*(beats(z, rng.uniform(3, 8, len(z))) for _ in range(2)), z).distortion_pav_change == 0


def test_a_change_is_uneven_by_as_much_as_it_varies_along_the_vessel():
    z = np.arange(0, 400, 0.1)

    def unevenness(added, included=None):
        plaque = 5 + np.sin(z)
        return measure_change(beats(z, plaque), beats(z, plaque + added, included), z).pav_change_unevenness

    assert unevenness(1.2) == pytest.approx(0, abs=1e-9)
    # A wave of 10 points, of which a mean over 6 mm keeps sinc(6 / its length).
    assert unevenness(1.2 * np.sin(2 * np.pi * z / 20)) == pytest.approx(10 / 2**0.5 * np.sinc(6 / 20), rel=0.01)
    assert unevenness(4.0 * (z > 300), z <= 300) == pytest.approx(0, abs=1e-9)
    assert unevenness(1.2, z == 0) == 0


def test_a_position_left_out_at_one_visit_is_left_out_at_both():
    z = np.arange(11.0)
    change = measure_change(beats(z, np.where(z == 4, 11, 6.0)), beats(z, np.where(z == 4, 0, 3.0), z != 4), z)
    assert (change.matched_length_mm, change.pav_baseline_pct, change.pav_change, change.regressed) == (
        9,
        50,
        -25,
        True,
    )
