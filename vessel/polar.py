"""Resampling a frame to angle x radius at a fixed scale in millimetres."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from .contours import directions


@dataclass(frozen=True)
class PolarGrid:
    """Row k lies along ray k; column j covers the j-th of `radii` equal steps out to `depth_mm`."""

    angles: int
    radii: int
    depth_mm: float

    @property
    def step_mm(self) -> float:
        return self.depth_mm / self.radii

    def resample(self, image: np.ndarray, centre_mm: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
        """The image around `centre_mm`, black past its edge. Both are (x, y) pairs."""
        x, y = (
            (offset + float(centre)) / float(pixel)
            for offset, centre, pixel in zip(_offsets_mm(self), centre_mm, pixel_mm, strict=True)
        )
        fine = cv2.remap(image, x, y, cv2.INTER_LINEAR)
        return cv2.resize(fine, (self.radii, self.angles), interpolation=cv2.INTER_AREA)


@cache
def _offsets_mm(grid: PolarGrid) -> np.ndarray:
    """Four samples a cell, set evenly about its centre, so that speckle averages and does not alias."""
    quarter_steps = np.roll(directions(4 * grid.angles)[1::2], 1, axis=0)
    radius_mm = (np.arange(2 * grid.radii) + 0.5) * grid.step_mm / 2
    return np.ascontiguousarray(quarter_steps.T[:, :, None] * radius_mm, np.float32)
