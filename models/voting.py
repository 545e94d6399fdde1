"""Fusing the views of a frame by vote."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..vessel.contours import POINTS, along_rays, centroid, from_radii, to_radii

THINNEST_WALL_MM = 0.02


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
    frames = (_vote_on_frame(views[k], votes) for k in range(len(views.contours_mm)))
    return Borders(*map(np.stack, zip(*frames, strict=True)))


def _vote_on_frame(views: Borders, votes: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    contours, spreads, findings = (part.astype(float) for part in vars(views).values())
    centre = np.median(centroid(contours[:, 0]), axis=0)
    radii = np.array([[to_radii(border, centre, POINTS) for border in view] for view in contours])
    lumen, eem = np.sort(radii, axis=0)[-np.array(votes), [0, 1]] if votes else np.median(radii, axis=0)
    lumen = np.maximum(lumen, THINNEST_WALL_MM)
    fused = np.stack([lumen, np.maximum(eem, lumen + THINNEST_WALL_MM)])

    def mean_by_ray(values: np.ndarray, border: int) -> np.ndarray:
        pairs = zip(values, contours[:, border], strict=True)
        return np.mean([along_rays(value, contour, centre, POINTS) for value, contour in pairs], axis=0)

    within = np.stack([mean_by_ray(spreads[:, border] ** 2, border) for border in range(2)])
    return from_radii(fused, centre), np.sqrt(within + radii.var(axis=0)), mean_by_ray(findings, 1)
