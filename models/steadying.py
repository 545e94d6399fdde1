"""Letting neighbouring heartbeats steady the parts of a border that a frame shows badly."""

import numpy as np

from ..vessel.contours import POINTS, from_radii
from ..vessel.findings import Finding
from ..vessel.volumes import runs
from .voting import THINNEST_WALL_MM, Borders

_CHANGE_MM = 0.1  # by how much a point of a border moves from one beat to the next
_FOLLOWS_EEM = 0.7  # the share of the EEM's move that the lumen is expected to make too
_PLAIN_SIGMAS = 2  # A change of size past this many standard deviations is taken to be real.


def steady(beats: Borders, least_spread_mm: float) -> Borders:
    """Follow each border along the pullback, and move each point as far as it is less sure than its neighbours.

    `least_spread_mm` is the spread that the model gives to a point of which it has no doubt.
    """
    centres = _ray_centres(beats.contours_mm)[:, None]
    radii = np.linalg.norm(beats.contours_mm - centres[:, None], axis=-1)
    variance = np.maximum(beats.spread_mm.astype(float) ** 2 - least_spread_mm**2, 1e-6)
    blind = beats.findings[:, [Finding.GUIDE_CATHETER.row, Finding.NO_VESSEL.row]].mean(2).max(1) > 0.5
    change = np.where(blind[:-1] | blind[1:], np.inf, _CHANGE_MM**2)
    eem = _follow(radii[:, 1], variance[:, 1], change)
    lumen = _FOLLOWS_EEM * eem + _follow(radii[:, 0] - _FOLLOWS_EEM * eem, variance[:, 0], change)
    lumen = np.maximum(lumen, THINNEST_WALL_MM)
    radii = np.stack([lumen, np.maximum(eem, lumen + THINNEST_WALL_MM)], axis=1)
    return Borders(from_radii(radii, centres), beats.spread_mm, _steady_findings(beats.findings))


def _follow(radii_mm: np.ndarray, variance: np.ndarray, change: np.ndarray) -> np.ndarray:
    """A Kalman smoother along each ray of beats x rays. `change` is the variance of each step between beats."""
    size_mm = _plain_sizes_mm(radii_mm, variance)
    mean, doubt = radii_mm - size_mm, variance.copy()
    for k in range(1, len(mean)):
        borrowed = variance[k] / (variance[k] + doubt[k - 1] + change[k - 1])
        mean[k] += borrowed * (mean[k - 1] - mean[k])
        doubt[k] *= 1 - borrowed
    for k in reversed(range(len(mean) - 1)):
        mean[k] += doubt[k] / (doubt[k] + change[k]) * (mean[k + 1] - mean[k])
    return mean + size_mm


def _plain_sizes_mm(radii_mm: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The running sum of the changes in size that doubt cannot explain. They are kept, so a stenosis stays tight."""
    sure = 1 / (variance[:-1] + variance[1:] + 1e-3)
    step = np.average(np.diff(radii_mm, axis=0), axis=1, weights=sure)
    plainness = (step**2 * sure.mean(1) / _PLAIN_SIGMAS**2) ** 2
    return np.cumulative_sum(step * plainness / (1 + plainness), include_initial=True)[:, None]


def _steady_findings(findings: np.ndarray) -> np.ndarray:
    """A stent is longer than one beat. The guide's tip is faint, and lies next to where the guide is plain."""
    stent, guide, steadied = Finding.STENT.row, Finding.GUIDE_CATHETER.row, findings.copy()
    if len(findings) > 2:
        chance = np.pad(findings[:, stent].mean(1), 1, mode="reflect")
        steadied[:, stent] = np.median([chance[:-2], chance[1:-1], chance[2:]], axis=0)[:, None]
    chance = findings[:, guide].mean(1)
    for run in runs(chance > 0.1):
        steadied[run, guide] = chance[run].max()
    return steadied


def _ray_centres(contours_mm: np.ndarray) -> np.ndarray:
    """Fused contours lie on even rays, the first along x and a quarter of the way round along y."""
    return np.stack([contours_mm[:, 0, POINTS // 4, 0], contours_mm[:, 0, 0, 1]], axis=-1).astype(float)
