"""Closed contours: arrays of (x, y) points whose last point joins the first.

y points down, and a pixel's centre has whole coordinates. Ray k of n points at 2πk/n from the x axis.
"""

from functools import cache

import numpy as np

POINTS = 128  # in a contour that a model gives


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def area(contour: np.ndarray) -> np.ndarray:
    """The enclosed area of each contour in a (..., points, 2) array."""
    return np.abs(_cross(contour, np.roll(contour, -1, axis=-2)).sum(-1)) / 2


def centroid(contour: np.ndarray) -> np.ndarray:
    """The centre of the enclosed area of each contour in a (..., points, 2) array."""
    following = np.roll(contour, -1, axis=-2)
    weight = _cross(contour, following)[..., None]
    return ((contour + following) * weight).sum(-2) / (3 * weight.sum(-2))


@cache
def directions(rays: int) -> np.ndarray:
    """A unit vector along each ray."""
    angle = np.arange(rays) * (2 * np.pi / rays)
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def from_radii(radii: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The contours that lie at (..., rays) `radii` around (..., 2) `centre`."""
    return centre[..., None, :] + radii[..., None] * directions(radii.shape[-1])


def _bearings(offset: np.ndarray, rays: int) -> np.ndarray:
    """The direction of each (x, y) offset, counted in rays."""
    return np.arctan2(offset[..., 1], offset[..., 0]) * (rays / (2 * np.pi))


def to_radii(contour: np.ndarray, centre: np.ndarray, rays: int) -> np.ndarray:
    """How far from (..., 2) `centre` each ray last leaves each (..., points, 2) contour; 0 for a ray that misses."""
    start = contour - centre[..., None, :]
    end, bearing = np.roll(start, -1, axis=-2), _bearings(start, rays)
    following = np.roll(bearing, -1, axis=-1)
    first, last = np.ceil(bearing), np.ceil(following) - rays * np.round((following - bearing) / rays)
    crossed = np.abs(last - first).astype(int).ravel()
    edge = np.repeat(np.arange(crossed.size), crossed)
    ray = (np.minimum(first, last).astype(int).ravel() + crossed - crossed.cumsum())[edge] + np.arange(edge.size)
    ray %= rays
    slant = _cross(directions(rays).take(ray, 0), (end - start).reshape(-1, 2).take(edge, 0))
    # An edge that lies along its ray gives nothing here; its neighbours give the distance.
    distance = _cross(start, end).ravel()[edge] / np.where(np.abs(slant) > 1e-12, slant, np.inf)
    radii = np.zeros((*start.shape[:-2], rays))
    np.maximum.at(radii.ravel(), edge // start.shape[-2] * rays + ray, distance)
    return radii


def densify(radii: np.ndarray, rays: int) -> np.ndarray:
    """Interpolate (..., n) radii smoothly to more rays, since a polygon of few points is too small."""
    spectrum = np.fft.rfft(radii, norm="forward")
    spectrum[..., -1] = 0  # The highest frequency has no phase, so it cannot be interpolated.
    return np.fft.irfft(spectrum, rays, norm="forward")


def fill(contour: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres are enclosed. OpenCV's fill adds the outline, which inflates areas."""
    height, width = shape
    start, end = contour, np.roll(contour, -1, axis=0)
    below = start[:, 1] > np.arange(height)[:, None]
    row, edge = np.nonzero(below != np.roll(below, -1, axis=1))
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    column = np.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0)).clip(0, width).astype(int)
    crossings = np.zeros((height, width + 1), bool)
    np.logical_xor.at(crossings, (row, column), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :width]


def label_mask(lumen: np.ndarray | None, eem: np.ndarray | None, shape: tuple[int, int]) -> np.ndarray:
    """0 outside, 1 wall, 2 lumen."""
    mask = np.zeros(shape, np.uint8)
    for label, contour in enumerate((eem, lumen), 1):
        if contour is not None:
            mask[fill(contour, shape)] = label
    return mask


def along_rays(values: np.ndarray, contour: np.ndarray, centre: np.ndarray, rays: int) -> np.ndarray:
    """Take (..., kinds, points) values of (..., points, 2) contours' points to the rays that pass closest."""
    bearing = _bearings(contour - centre[..., None, :], rays) % rays
    order = bearing.argsort()
    # In order of bearing, and on round at both ends, each point has the rays up to halfway to the next.
    ring = np.concatenate([order[..., -1:], order, order[..., :1]], axis=-1)
    bearing = np.take_along_axis(bearing, ring, axis=-1)
    bearing[..., [0, -1]] += (-rays, rays)
    limits = np.ceil((bearing[..., :-1] + bearing[..., 1:]) / 2).clip(0, rays).astype(int)
    nearest = np.repeat(ring, np.diff(limits, prepend=0, append=rays).ravel())
    return np.take_along_axis(values, nearest.reshape(*ring.shape[:-1], 1, rays), axis=-1)


def evenly_spaced(contour: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps along the contour."""
    closed = np.concatenate([contour, contour[:1]])
    travelled = np.append(0, np.cumsum(np.hypot(*np.diff(closed, axis=0).T)))
    wanted = np.arange(count) * (travelled[-1] / count)
    return np.stack([np.interp(wanted, travelled, axis) for axis in closed.T], axis=-1)
