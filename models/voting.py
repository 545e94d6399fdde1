"""Fusing the views of a frame by vote."""

from dataclasses import dataclass

import numpy as np

from ..vessel.contours import along_rays, centroid, from_radii, to_radii
from .views import CONTOUR_POINTS

THINNEST_WALL_MM = 0.02


@dataclass(frozen=True)
class Borders:
    """What was seen in frames. Leading axes are frames and then, before the vote, views."""

    contours_mm: np.ndarray  # ... x (lumen, EEM) x points x 2
    spread_mm: np.ndarray  # ... x (lumen, EEM) x points: the uncertainty of each point
    findings: np.ndarray  # ... x findings x points of the EEM: the chance of each


def vote(views: Borders) -> Borders:
    """Keep what most views enclose: along each ray from the lumen's centre, the median radius.

    A tie is split down the middle. Any other threshold turns noise in the views into bias in the areas.
    """
    frames = map(_vote_on_frame, views.contours_mm, views.spread_mm, views.findings)
    return Borders(*map(np.stack, zip(*frames, strict=True)))


def _vote_on_frame(
    contours: np.ndarray, spreads: np.ndarray, findings: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre = np.median(centroid(contours[:, 0]), axis=0)
    radii = np.array([[to_radii(border, centre, CONTOUR_POINTS) for border in view] for view in contours])
    lumen, eem = np.median(radii, axis=0)
    lumen = np.maximum(lumen, THINNEST_WALL_MM)
    fused = np.stack([lumen, np.maximum(eem, lumen + THINNEST_WALL_MM)])

    def mean_by_ray(values: np.ndarray, border: int) -> np.ndarray:
        pairs = zip(values, contours[:, border], strict=True)
        return np.mean([along_rays(value, contour, centre, CONTOUR_POINTS) for value, contour in pairs], axis=0)

    within = np.stack([mean_by_ray(spreads[:, border] ** 2, border) for border in range(2)])
    return from_radii(fused, centre), np.sqrt(within + radii.var(axis=0)), mean_by_ray(findings, 1)
