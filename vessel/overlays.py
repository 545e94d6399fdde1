"""Finding what a console has drawn on its frames: text, rings, the catheter's disc and tick marks.

Speckle changes from one frame to the next and drawings do not. Colour plays no part, so a grey copy
of a pullback is masked as the original is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

_FLICKER = 3  # grey levels by which JPEG moves a pixel that was drawn the same
_FEWEST_PAIRS = 4


@dataclass(frozen=True)
class OverlayMask:
    keep: np.ndarray  # 255 inside the scan and 0 elsewhere
    marks: np.ndarray  # flat indices of small marks inside the scan
    donors: np.ndarray  # for each, the nearest pixel that shows tissue

    def apply(self, frame: np.ndarray, out: np.ndarray) -> None:
        """Blank all but the scan, and paint over marks: a black hole would look like an edge."""
        np.bitwise_and(frame, self.keep, out=out)
        flat = out.reshape(-1)
        flat[self.marks] = flat[self.donors]


def sample_pairs(count: int) -> list[tuple[int, int]]:
    """Pairs of nearby frames, spread over a pullback, from which to find its overlays."""
    firsts = np.unique(np.linspace(0, count - 2, 32).round().astype(int)) if count > 1 else []
    return [(int(first), min(int(first) + 3, count - 1)) for first in firsts] or [(0, 0)]


def find_overlays(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], centre_px: tuple[float, float], reach_px: tuple[float, float]
) -> OverlayMask:
    """The mask for a scan around `centre_px` that extends at most `reach_px` in x and in y."""
    height, width = pairs[0][0].shape
    x, y = (np.arange(size, dtype=np.float32) - centre for size, centre in zip((width, height), centre_px, strict=True))
    rings = int(min(reach_px))
    ring = (np.hypot(x / reach_px[0], y[:, None] / reach_px[1]) * rings).astype(np.intp).clip(max=rings)
    moving = [(a, b) for a, b in pairs if not np.array_equal(a, b)]
    scan, marks = ring < rings, np.zeros((height, width), bool)
    if len(moving) >= _FEWEST_PAIRS:
        changed = np.mean([cv2.absdiff(a, b) > _FLICKER for a, b in moving], axis=0, dtype=np.float32)
        first, last = _live_rings(changed, ring, rings)
        scan = (ring >= first) & (ring <= last)
        marks = _marks(np.stack([a for a, _ in moving]), scan)
    return _mask(scan, marks)


def _live_rings(changed: np.ndarray, ring: np.ndarray, rings: int) -> tuple[int, int]:
    """The innermost and the outermost ring of the band in which pixels keep changing."""
    live = np.bincount(ring.ravel(), (changed > 0.3).ravel()) / np.bincount(ring.ravel()).clip(1)
    found = np.flatnonzero(live[:rings] > 0.2)
    if len(found) < 0.2 * rings:
        return 0, rings - 1
    # Black blood does not change either, and blanking it would take a ring-down or a thin wall with it.
    return min(int(found[0]), rings // 6), int(found[-1])


def _marks(samples: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """Bright pixels that never change. Saturated tissue does not either, but it is no thin stroke."""
    cut = len(samples) // 10
    ordered = np.sort(samples, axis=0)
    low, middle, high = ordered[cut], ordered[len(samples) // 2], ordered[-1 - cut]
    stroke = cv2.morphologyEx(middle, cv2.MORPH_TOPHAT, np.ones((9, 9), np.uint8))
    steady = (high - low < 0.15 * middle) & (middle > 100)
    return scan & steady & ((stroke > 50) | ((middle < 240) & (high - low < 0.06 * middle)))


def _mask(scan: np.ndarray, marks: np.ndarray) -> OverlayMask:
    # Strokes that lie close together are writing, which is blanked whole so that no outline can be read.
    grown = cv2.dilate(marks.astype(np.uint8), np.ones((3, 3), np.uint8))
    joined = cv2.morphologyEx(grown, cv2.MORPH_CLOSE, np.ones((5, 15), np.uint8))
    _, _, boxes, _ = cv2.connectedComponentsWithStats(joined)
    for left, top, width, height, _ in boxes[1:]:
        if width > max(20, 2 * height):
            scan[max(top - 3, 0) : top + height + 3, max(left - 4, 0) : left + width + 4] = False
    covered = (grown > 0) & scan
    _, nearest = cv2.distanceTransformWithLabels(
        covered.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    donors = np.flatnonzero(~covered)[nearest[covered] - 1]
    return OverlayMask(scan * np.uint8(255), np.flatnonzero(covered), donors)
