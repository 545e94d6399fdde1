import numpy as np
import pytest
from helpers import ellipse
from hypothesis import given
from hypothesis import strategies as st

from ivusflow.vessel.contours import along_rays, area, centroid, directions, fill, from_radii, to_radii

sizes, turns, shifts, seeds = st.floats(0.8, 3), st.floats(0, 7), st.floats(-0.3, 0.3), st.integers(0, 10**6)


@given(st.floats(50, 90), turns, shifts)
def test_a_mask_has_its_contours_area_and_centre(radius, turn, shift):
    contour = ellipse(radius, 0.8 * radius, (120 + shift, 110), turn=turn)
    rows, columns = np.nonzero(fill(contour, (230, 256)))
    assert len(rows) == pytest.approx(area(contour), rel=0.005)
    assert (columns.mean(), rows.mean()) == pytest.approx(centroid(contour), abs=0.15)


@given(sizes, shifts, shifts)
def test_rays_meet_a_circle_where_algebra_says(radius, x, y):
    points = from_radii(to_radii(ellipse(radius, centre=(0, 0), points=720), np.array([x, y]), 64), np.array([x, y]))
    assert np.hypot(*points.T) == pytest.approx(radius, rel=1e-4)


@given(seeds, st.sampled_from([7, 16]))
def test_rays_leave_any_polygon_at_their_last_crossing(seed, rays):
    rng = np.random.default_rng(seed)
    polygons, centres, expected = rng.normal(size=(3, 6, 2)), rng.normal(size=(3, 2)), np.zeros((3, rays))
    for which, ray, edge in np.ndindex(3, rays, 6):
        start, end = polygons[which, [edge - 1, edge]]
        distance, share = np.linalg.solve(np.stack([directions(rays)[ray], start - end], 1), start - centres[which])
        expected[which, ray] = max(expected[which, ray], distance * (0 <= share <= 1))
    assert to_radii(polygons, centres, rays) == pytest.approx(expected)


@pytest.mark.parametrize("step", [1, -1])
def test_rays_through_corners_are_neither_missed_nor_misread(step):
    radii = np.random.default_rng(0).uniform(1, 2, (50, 128))
    assert to_radii(from_radii(radii, np.zeros(2))[:, ::step], np.zeros(2), 128) == pytest.approx(radii)


@given(seeds)
def test_each_ray_takes_the_value_of_the_point_at_the_smallest_angle(seed):
    rng = np.random.default_rng(seed)
    points, centres, values = rng.normal(size=(3, 9, 2)), rng.normal(size=(3, 2)), rng.random((3, 2, 9))
    for each, centre, own, found in zip(points, centres, values, along_rays(values, points, centres, 16), strict=True):
        cosines = directions(16) @ (each - centre).T / np.hypot(*(each - centre).T)
        assert (found == own[:, cosines.argmax(1)]).all()
