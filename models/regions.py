"""From a network's mask to one sub-pixel contour."""

import cv2
import numpy as np

from ..vessel.contours import POINTS, directions, fill, from_radii

_STEP_PX = 0.5


def choose_region(mask: np.ndarray, before_px: np.ndarray | None) -> np.ndarray | None:
    """Eq. 15: the region that most overlaps the contour of the frame before; failing that, the largest."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    if count < 3:
        return mask if count == 2 else None
    labels = labels.astype(int)
    areas = np.bincount(labels.ravel())[1:]
    shared = np.zeros(count) if before_px is None else np.bincount(labels[fill(before_px, mask.shape)], None, count)
    return labels == 1 + np.lexsort((areas, shared[1:]))[-1]


def trace(cover: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where `cover` last falls through a half on each ray from the region's middle, and how softly, in pixels."""
    moments, (*_, width, height) = cv2.moments(mask := region.view(np.uint8)), cv2.boundingRect(mask)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    own = cover * cv2.dilate(mask, np.ones((5, 5), np.uint8))
    distance = np.arange(0, np.hypot(width, height) + 5, _STEP_PX)
    x, y = (centre[:, None, None] + directions(POINTS).T[..., None] * distance).astype(np.float32)
    along = cv2.remap(own, x, y, cv2.INTER_LINEAR)
    along[:, 0], along[:, -1] = 1, 0
    last = len(distance) - 1 - (along[:, ::-1] > 0.5).argmax(1)
    inside, outside = (along[np.arange(POINTS), last + k] for k in (0, 1))
    radii = (last + (inside - 0.5) / (inside - outside)) * _STEP_PX
    # For an edge blurred by a Gaussian, this integral is its standard deviation.
    softness = np.sqrt(np.pi) * (along * (1 - along)).sum(1) * _STEP_PX
    return from_radii(radii, centre), softness
