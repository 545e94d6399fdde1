"""Letting neighbouring heartbeats steady the parts of a border that a frame shows badly."""

import numpy as np

from ..vessel.contours import POINTS, from_radii
from ..vessel.findings import Finding
from ..vessel.volumes import runs
from .voting import THINNEST_WALL_MM, Borders

_REACH = 3  # beats on each side
_CHANGE_MM = np.array([[0.2], [0.12]])  # the least by which a lumen's and an EEM's shape change from beat to beat


def steady(beats: Borders) -> Borders:
    """Move each point towards its neighbours' in proportion to how much less sure it is than they are.

    Only a neighbour's shape is borrowed. Its size is first set to this frame's, by the points of which both
    are sure, so a stenosis one beat long stays as tight as it was.
    """
    centres = _ray_centres(beats.contours_mm)[:, None]
    radii = np.linalg.norm(beats.contours_mm - centres[:, None], axis=-1)
    variance = beats.spread_mm.astype(float) ** 2 + 1e-4
    blind = beats.findings[:, [Finding.GUIDE_CATHETER.row, Finding.NO_VESSEL.row]].mean(2).max(1) > 0.5
    pull, weight = np.zeros_like(radii), 1 / variance
    for step in (k for k in range(-_REACH, _REACH + 1) if k and abs(k) < len(radii)):
        own = np.arange(max(-step, 0), len(radii) - max(step, 0))
        gap, doubt = radii[own + step] - radii[own], variance[own] + variance[own + step]
        sure = 1 / doubt / (1 / doubt).sum(-1, keepdims=True)
        gap -= (sure * gap).sum(-1, keepdims=True)
        change = abs(step) * _CHANGE_MM**2 + (sure * gap**2).sum(-1, keepdims=True)
        trust = ~blind[own + step, None, None] / (variance[own + step] + change)
        pull[own] += trust * gap
        weight[own] += trust
    radii = np.maximum(radii + pull / weight, THINNEST_WALL_MM)
    radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_WALL_MM)
    return Borders(from_radii(radii, centres), beats.spread_mm, _steady_findings(beats.findings))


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
