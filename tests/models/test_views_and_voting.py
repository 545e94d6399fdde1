import numpy as np
import pytest
import torch
from helpers import ellipse
from hypothesis import given
from hypothesis import strategies as st

from ivusflow.models import networks
from ivusflow.models.card import STARTER
from ivusflow.models.devices import Batcher
from ivusflow.models.regions import choose_region, trace
from ivusflow.models.steadying import steady
from ivusflow.models.views import TURNS, PolarView
from ivusflow.models.voting import Borders, vote
from ivusflow.vessel.agreement import compare_contours
from ivusflow.vessel.contours import area, fill, from_radii, to_radii
from ivusflow.vessel.findings import Finding
from ivusflow.vessel.grids import PolarGrid, SquareGrid

PIXEL_MM = np.array([0.02, 0.02])
offsets = st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5)).map(lambda xy: 5 + np.array(xy))
BORDER_MM = ellipse(1.7, 1.4, (5.1, 4.9), points=720, turn=0.5)


def soft_picture():
    """Grey falls evenly through a half at the border, so that its place can be read to a fraction of a pixel."""
    y, x = np.mgrid[:500, :500] * 0.02
    around = (x - 5.1 + 1j * (y - 4.9)) * np.exp(-0.5j)
    return (0.5 + 3 * (1 - np.hypot(around.real / 1.7, around.imag / 1.4))).clip(0, 1).astype(np.float32)


@given(offsets, st.booleans())
def test_a_border_comes_back_from_a_polar_view_within_a_tenth_of_a_pixel(centre, mirrored):
    grid, view = PolarGrid(128, 112, 5.6), PolarView(centre, mirrored)
    seen = view.orient(grid.resample(soft_picture(), centre, PIXEL_MM), axis=0)[::2]
    read = [np.interp(-0.5, -ray, (np.arange(112) + 0.5) * grid.step_mm) for ray in seen]
    for radii in (np.array(read), view.orient(to_radii(BORDER_MM, centre, 64))):
        assert compare_contours(view.contours(radii), BORDER_MM).hausdorff_mm < 0.1 * 0.02


@given(offsets, st.sampled_from(TURNS), st.sampled_from([96, 384, 480]))
def test_a_border_comes_back_from_a_square_view_within_a_tenth_of_a_pixel(centre, turn, size):
    grid = SquareGrid(size, 5.328)
    cover = turn.undo(turn.apply(torch.from_numpy(grid.resample(soft_picture(), centre, PIXEL_MM))[None]))[0].numpy()
    found = grid.to_mm(trace(cover, cover > 0.5)[0], centre)
    assert compare_contours(found, BORDER_MM).hausdorff_mm < 0.1 * grid.step_mm


def borders(radii, centres):
    return Borders(from_radii(radii, centres), np.full(radii.shape, 0.03), np.zeros((*radii.shape[:-2], 5, 128)))


def test_unbiased_noise_in_the_views_leaves_pav_alone():
    noise = np.random.default_rng(0).normal(0, 0.04, (60, 4, 2, 128))
    lumen, eem = area(vote(borders(np.array([[1.6], [2.1]]) + noise, np.zeros(2))).contours_mm).sum(0)
    assert 100 - 100 * lumen / eem == pytest.approx(100 - 100 * (1.6 / 2.1) ** 2, abs=0.1)


def test_votes_of_five_and_seven_are_the_papers_count_of_pixels():
    rng = np.random.default_rng(0)
    views = borders(
        np.array([[50], [90]]) + rng.normal(0, 5, (1, 10, 2, 1)) + np.zeros(128), rng.normal(128, 4, (1, 10, 1, 2))
    )
    fused = vote(views, (5, 7)).contours_mm[0]
    for border, least in enumerate((5, 7)):
        counted = sum(fill(contour, (256, 256)).astype(int) for contour in views.contours_mm[0, :, border]) >= least
        assert (fill(fused[border], (256, 256)) != counted).sum() < 0.002 * counted.sum()


def test_the_lumen_lies_inside_the_eem_whatever_the_views_say():
    lumen, eem = vote(
        borders(np.random.default_rng(0).uniform(1, 2, (1, 10, 2, 128)), np.zeros(2)), (5, 7)
    ).contours_mm[0]
    assert (fill(50 * lumen + 128, (256, 256)) <= fill(50 * eem + 128, (256, 256))).all()


def test_the_temporal_constraint_keeps_the_region_that_the_frame_before_had():
    large, small = (fill(ellipse(radius, centre=(x, 60)), (120, 200)) for radius, x in ((40, 50), (20, 150)))
    assert (choose_region(large | small, None) == large).all()
    assert (choose_region(large | small, ellipse(25, centre=(140, 60))) == small).all()


def test_neighbours_steady_a_hidden_wall_and_leave_a_stenosis():
    radii = np.zeros((7, 2, 128)) + np.array([[1.6], [2.1]])
    radii[3, 0], radii[3, 1, :30] = 0.8, 2.7
    beats = borders(radii, np.array([5.0, 4.0]))
    beats.spread_mm[3, 1, :30] = 0.3
    lumen, eem = np.linalg.norm(steady(beats, 0.035).contours_mm[3] - [5, 4], axis=-1)
    assert lumen == pytest.approx(0.8, abs=0.001) and eem == pytest.approx(2.1, abs=0.04)


def beats_with_one_lumen(radius_mm, spread_mm, others_spread_mm):
    radii = np.zeros((7, 2, 128)) + np.array([[1.6], [2.1]])
    radii[3, 0] = radius_mm
    beats = borders(radii, np.zeros(2))
    beats.spread_mm[:], beats.spread_mm[3, 0] = others_spread_mm, spread_mm
    return beats


def steadied_lumens_mm(beats):
    return np.sqrt(area(steady(beats, 0.035).contours_mm[:, 0]) / np.pi)


@pytest.mark.parametrize("radius_mm", [0.6, 0.9, 1.2])
def test_a_stenosis_one_beat_long_outlasts_the_doubt_of_real_frames(radius_mm):
    lumens_mm = steadied_lumens_mm(beats_with_one_lumen(radius_mm, 0.08, 0.08))
    assert lumens_mm == pytest.approx([1.6, 1.6, 1.6, radius_mm, 1.6, 1.6, 1.6], abs=0.02)


def test_a_lumen_that_is_only_guessed_takes_its_neighbours_size_unless_they_are_in_the_guide():
    beats = beats_with_one_lumen(1.8, 0.3, 0.04)
    assert steadied_lumens_mm(beats) == pytest.approx(1.6, abs=0.02)
    beats.findings[[2, 4], Finding.GUIDE_CATHETER.row] = 1
    assert steadied_lumens_mm(beats)[3] == pytest.approx(1.8, abs=0.001)


def test_steadying_halves_the_noise_in_doubtful_points_of_a_tapering_vessel_and_leaves_pav_alone():
    rng, true = np.random.default_rng(0), np.linspace([1.2, 1.7], [1.9, 2.4], 60)[..., None] + np.zeros(128)
    noise_mm = rng.choice([0.01, 0.2], true.shape, p=[0.7, 0.3])
    beats = borders(true + noise_mm * rng.normal(size=true.shape), np.zeros(2))
    beats.spread_mm[:] = np.hypot(noise_mm, 0.035)
    found = np.linalg.norm(steady(beats, 0.035).contours_mm, axis=-1)
    assert (found - true)[noise_mm > 0.1].std() < 0.1
    assert np.divide(*(found**2).sum((0, 2))) == pytest.approx(np.divide(*(true**2).sum((0, 2))), abs=0.001)


def test_a_quarter_turn_turns_the_polar_networks_answer_exactly():
    network, polar = networks.load(STARTER)["both"].eval(), torch.rand(1, 4, 128, 112) * 255
    with torch.no_grad():
        plain = network(polar).borders
        assert torch.allclose(network(polar.roll(32, 2)).borders, plain.roll(16, 2), atol=1e-3)
        assert torch.allclose(networks.polar.fold_normalisation(network)(polar).borders, plain, atol=1e-3)


def test_batches_shrink_when_the_device_runs_out_of_memory():
    def doubled_if_few(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return [2 * batch]

    pictures = np.arange(20 * 4).reshape(20, 2, 2)
    assert (Batcher(doubled_if_few, torch.device("cpu"))(pictures)[0] == 2 * pictures).all()
