"""What a core lab measures in one frame. docs/measures.md prints each formula."""

from dataclasses import dataclass

import numpy as np

from .contours import area, centroid, to_radii

_RAYS = 180


@dataclass(frozen=True)
class FrameMeasures:
    """A frame with one border has only its area."""

    lumen_mm2: float | None
    eem_mm2: float | None
    plaque_mm2: float | None = None
    plaque_burden_pct: float | None = None
    lumen_min_diameter_mm: float | None = None
    lumen_max_diameter_mm: float | None = None
    eem_min_diameter_mm: float | None = None
    eem_max_diameter_mm: float | None = None
    min_thickness_mm: float | None = None
    max_thickness_mm: float | None = None
    eccentricity: float | None = None


def plaque_pct[Size: (float, np.ndarray)](lumen: Size, vessel: Size) -> Size:
    """Plaque burden from a frame's areas, and PAV from volumes."""
    return 100 * (vessel - lumen) / vessel


def measure_frame(lumen_mm: np.ndarray, eem_mm: np.ndarray) -> FrameMeasures:
    lumen_mm2, eem_mm2 = float(area(lumen_mm)), float(area(eem_mm))
    centre = centroid(lumen_mm)
    lumen_radii = to_radii(lumen_mm, centre, _RAYS)
    thickness = (to_radii(eem_mm, centre, _RAYS) - lumen_radii).clip(0)
    thinnest, thickest = float(thickness.min()), float(thickness.max())
    return FrameMeasures(
        lumen_mm2,
        eem_mm2,
        eem_mm2 - lumen_mm2,
        plaque_pct(lumen_mm2, eem_mm2),
        *_diameters(lumen_radii),
        *_diameters(to_radii(eem_mm, centroid(eem_mm), _RAYS)),
        thinnest,
        thickest,
        (thickest - thinnest) / thickest if thickest else None,
    )


def _diameters(radii: np.ndarray) -> tuple[float, float]:
    across = radii.reshape(2, -1).sum(0)
    return float(across.min()), float(across.max())
