"""Views of a frame, and the way back from them.

The paper takes ten: about the catheter and about the vessel's centre, each turned by quarters and
transposed. A quarter turn gives the polar network's same answer, turned, so only four of them differ.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..vessel.contours import POINTS, densify, from_radii


@dataclass(frozen=True)
class PolarView:
    centre_mm: np.ndarray  # one centre, or one for each contour
    mirrored: bool = False

    def orient(self, by_ray: np.ndarray, axis: int = -1) -> np.ndarray:
        """Take values along the frame's rays to the view's, or back."""
        return np.roll(np.flip(by_ray, axis), 1, axis) if self.mirrored else by_ray

    def contours(self, radii_mm: np.ndarray) -> np.ndarray:
        """The view's (..., rays) radii as contours of the frame."""
        return from_radii(densify(self.orient(radii_mm), POINTS), self.centre_mm)


@dataclass(frozen=True)
class Turn:
    """One of the ways to lay a square picture down. Its axes are batch, y, x and any others."""

    quarters: int = 0
    transposed: bool = False

    def apply(self, images: Tensor) -> Tensor:
        return images.swapaxes(1, 2) if self.transposed else images.rot90(self.quarters, (1, 2))

    def undo(self, images: Tensor) -> Tensor:
        return images.swapaxes(1, 2) if self.transposed else images.rot90(-self.quarters, (1, 2))


TURNS = (Turn(0), Turn(1), Turn(2), Turn(3), Turn(transposed=True))
