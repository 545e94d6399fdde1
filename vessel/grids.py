"""Resampling a frame at a fixed scale in millimetres: to angle x radius, or to a square."""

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


@dataclass(frozen=True)
class SquareGrid:
    """A square of `size_px` pixels a side that reaches `depth_mm` from its centre."""

    size_px: int
    depth_mm: float

    @property
    def step_mm(self) -> float:
        return 2 * self.depth_mm / self.size_px

    def resample(self, image: np.ndarray, centre_mm: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
        fine_px = self.size_px * max(round(self.step_mm / pixel_mm.min()), 1)
        scale = 2 * self.depth_mm / fine_px / pixel_mm
        matrix = np.column_stack([np.diag(scale), centre_mm / pixel_mm - scale * (fine_px - 1) / 2])
        fine = cv2.warpAffine(image, matrix, (fine_px, fine_px), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return cv2.resize(fine, (self.size_px, self.size_px), interpolation=cv2.INTER_AREA)

    def to_px(self, points_mm: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
        return (points_mm - centre_mm) / self.step_mm + (self.size_px - 1) / 2

    def to_mm(self, points_px: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
        return (points_px - (self.size_px - 1) / 2) * self.step_mm + centre_mm
