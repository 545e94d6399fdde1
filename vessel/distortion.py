"""Rotational distortion, and correcting two visits' areas for it.

A catheter that turns unevenly draws one side too wide and the other too narrow. What that does to an area depends on
where the catheter lies, so it passes for a change in plaque.

Points are complex numbers, in millimetres from the catheter. A warp is what must be added to the angle at which a
picture shows a point, in radians: a complex amplitude for each of a few harmonics of that angle.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .contours import area
from .measures import plaque_pct

HARMONICS = (1, 2)
_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
_LEAST_PAV_POINTS = 0.2  # The fit finds about this much where there is no distortion.


@dataclass(frozen=True)
class Correction:
    """At some baseline positions, the factors that bring the later visit's areas to the baseline's distortion."""

    baseline_mm: list[float]
    lumen: list[float]
    eem: list[float]

    def at(self, baseline_mm: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(baseline_mm, self.baseline_mm, each) for each in (self.lumen, self.eem)])


def correction_for(warps: np.ndarray, baseline_mm: np.ndarray, contours_mm: Sequence[np.ndarray]) -> Correction | None:
    """From each visit's warp and its positions x borders of contours about the catheter. None if it is slight."""
    baseline, later = map(true_share, contours_mm, warps)
    shown, scale = area(contours_mm[1]), later / baseline
    before, after = (plaque_pct(*areas.sum(0)) for areas in (shown, shown * scale))
    return Correction(baseline_mm.tolist(), *scale.T.tolist()) if abs(after - before) >= _LEAST_PAV_POINTS else None


def true_share(contours_mm: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """The true area of each (..., points, 2) contour about the catheter, as a share of the area that is shown."""
    points = unwarped(contours_mm @ [1, 1j], warp)
    return area(np.stack([points.real, points.imag], -1)) / area(contours_mm)


def unwarped(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Where points that a picture shows truly lie."""
    return _swung(points, _ANGLES, _errors(warp))


def warped(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Where a picture shows these points."""
    return _swung(points, _ANGLES + _errors(warp), -_errors(warp))


def _errors(warp: np.ndarray) -> np.ndarray:
    return (np.exp(1j * _ANGLES[:, None] * HARMONICS) @ warp.conj()).real


def _swung(points: np.ndarray, angles: np.ndarray, by: np.ndarray) -> np.ndarray:
    swing = np.interp(np.angle(points), angles, by, period=2 * np.pi).astype(np.float32)
    return points * (np.cos(swing) + 1j * np.sin(swing))
