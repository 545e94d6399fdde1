"""Views of a frame, and the way back from them.

The paper takes ten: about the catheter and about the vessel's centre, each turned by quarters and
mirrored. A quarter turn gives the polar network's same answer, turned, so only four differ.
"""

from dataclasses import dataclass

import numpy as np

from ..vessel.contours import densify, from_radii, to_radii

CONTOUR_POINTS = 128


@dataclass(frozen=True)
class View:
    centre_mm: np.ndarray
    mirrored: bool = False

    def orient(self, by_ray: np.ndarray, axis: int = -1) -> np.ndarray:
        """Take values along the frame's rays to the view's, or back."""
        return np.roll(np.flip(by_ray, axis), 1, axis) if self.mirrored else by_ray

    def radii(self, contour_mm: np.ndarray, rays: int) -> np.ndarray:
        """A contour of the frame as the view sees it."""
        return self.orient(to_radii(contour_mm, self.centre_mm, rays))

    def contours(self, radii_mm: np.ndarray) -> np.ndarray:
        """The view's (..., rays) radii as contours of the frame."""
        return from_radii(densify(self.orient(radii_mm), CONTOUR_POINTS), self.centre_mm)
