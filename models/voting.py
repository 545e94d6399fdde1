"""Fusing the views of a frame by vote."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..vessel.contours import POINTS, along_rays, centroid, from_radii, to_radii

THINNEST_WALL_MM = 0.02
_FRAMES = 16  # at a time, to stay in the caches


@dataclass(frozen=True)
class Borders:
    """What was seen in frames. Leading axes are frames and then, before the vote, views."""

    contours_mm: np.ndarray  # ... x (lumen, EEM) x points x 2
    spread_mm: np.ndarray  # ... x (lumen, EEM) x points: the uncertainty of each point
    findings: np.ndarray  # ... x findings x points of the EEM: the chance of each

    def __getitem__(self, frames: int | slice | np.ndarray) -> "Borders":
        return Borders(self.contours_mm[frames], self.spread_mm[frames], self.findings[frames])

    @classmethod
    def join(cls, blocks: Iterable["Borders"]) -> "Borders":
        parts = zip(*((each.contours_mm, each.spread_mm, each.findings) for each in blocks), strict=True)
        return cls(*(np.concatenate(part) for part in parts))

    def compact(self) -> "Borders":
        """As they are stored."""
        return Borders(
            self.contours_mm.astype(np.float32), *(x.astype(np.float16) for x in (self.spread_mm, self.findings))
        )


def vote(views: Borders, votes: Sequence[int] = ()) -> Borders:
    """Keep what most views enclose: along each ray from the lumen's centre, the median radius.

    A tie is split down the middle. Any other threshold turns noise in the views into bias in the areas.
    With `votes`, keep what that many views enclose, for the lumen and for the EEM (Eq. 16).
    """
    starts = range(0, len(views.contours_mm), _FRAMES)
    return Borders.join(_vote(views[k : k + _FRAMES], votes) for k in starts)


def _vote(views: Borders, votes: Sequence[int]) -> Borders:
    contours, spreads = views.contours_mm.astype(float), views.spread_mm.astype(float)
    centre = np.median(centroid(contours[:, :, 0]), axis=1, keepdims=True)
    radii = to_radii(contours, centre[:, None], POINTS)
    fused = np.sort(radii, axis=1)[:, -np.array(votes), [0, 1]] if votes else np.median(radii, axis=1)
    fused[:, 0] = np.maximum(fused[:, 0], THINNEST_WALL_MM)
    fused[:, 1] = np.maximum(fused[:, 1], fused[:, 0] + THINNEST_WALL_MM)
    within = along_rays(spreads[..., None, :] ** 2, contours, centre[:, None], POINTS).mean((1, 3))
    chances = along_rays(views.findings, contours[:, :, 1], centre, POINTS).mean(1, float)
    return Borders(from_radii(fused, centre), np.sqrt(within + radii.var(axis=1)), chances)
