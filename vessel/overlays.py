"""Finding what a console has drawn on its frames: text, rings, the catheter's disc and tick marks.

Speckle changes from one frame to the next and drawings do not. Colour plays no part, so a grey copy
of a pullback is masked as the original is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .volumes import evenly

_FLICKER = 3  # grey levels by which JPEG moves a pixel that was drawn the same
_FEWEST_PAIRS = 4
_BLOCK_PX = 7


@dataclass(frozen=True)
class OverlayMask:
    catheter_px: tuple[float, float]
    reach_px: tuple[float, float]  # how far the scan extends from the catheter, in x and in y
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
    return [(first, min(first + 3, count - 1)) for first in evenly(count - 1, 32)] or [(0, 0)]


def find_overlays(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], box_px: tuple[int, int, int, int] | None = None, aspect: float = 1
) -> OverlayMask:
    """The mask for a scan in `box_px` (left, top, right, bottom), whose pixels are `aspect` times as high as wide."""
    height, width = pairs[0][0].shape
    moving = [(a, b) for a, b in pairs if not np.array_equal(a, b)]
    changed = None
    if len(moving) >= _FEWEST_PAIRS:
        changed = np.stack([cv2.absdiff(a, b) > _FLICKER for a, b in moving]).mean(0, np.float32)
    left, top, right, bottom = box_px or _scan_box(changed, width, height, aspect)
    centre_px = ((left + right) / 2, (top + bottom) / 2)
    across = min(right - left + 1, (bottom - top + 1) * aspect) / 2
    reach_px = (across, across / aspect)
    x, y = (np.arange(size, dtype=np.float32) - centre for size, centre in zip((width, height), centre_px, strict=True))
    rings = int(min(reach_px))
    ring = (np.hypot(x / reach_px[0], y[:, None] / reach_px[1]) * rings).astype(np.intp).clip(max=rings)
    scan, marks, last = ring < rings, np.zeros((height, width), bool), rings - 1
    if changed is not None:
        first, last = _live_rings(changed, ring, rings)
        scan = (ring >= first) & (ring <= last)
        marks = _marks(np.stack([a for a, _ in moving]), scan, ring, rings // 4)
    share = (last + 1) / rings
    return OverlayMask(centre_px, (reach_px[0] * share, reach_px[1] * share), *_mask(scan, marks))


def _scan_box(changed: np.ndarray | None, width: int, height: int, aspect: float) -> tuple[int, int, int, int]:
    """In a console's whole screen, the scan is the largest part that keeps changing."""
    if changed is not None:
        live = cv2.morphologyEx((changed > 0.15).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        outlines, _ = cv2.findContours(live, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if outlines:
            left, top, across, down = cv2.boundingRect(max(outlines, key=cv2.contourArea))
            # A square picture is all scan, however dark its rim, unless the catheter is plainly elsewhere.
            there, here = (_liveliness(changed, *box) for box in ((left, top, across, down), (0, 0, width, height)))
            screen = abs(width - height * aspect) > 0.05 * width or (there < 0.02 and here > 0.1)
            if screen and abs(across - down * aspect) < 0.1 * across and down > 0.3 * min(width, height):
                return left, top, left + across - 1, top + down - 1
    return 0, 0, width - 1, height - 1


def _liveliness(changed: np.ndarray, left: int, top: int, width: int, height: int) -> float:
    """How much the middle of a box changes. The catheter's disc does not."""
    x, y, reach = left + width // 2, top + height // 2, min(width, height) // 80 + 1
    return float(changed[y - reach : y + reach + 1, x - reach : x + reach + 1].mean())


def _live_rings(changed: np.ndarray, ring: np.ndarray, rings: int) -> tuple[int, int]:
    """The innermost and the outermost ring of the band in which pixels keep changing."""
    live = np.bincount(ring.ravel(), (changed > 0.3).ravel()) / np.bincount(ring.ravel()).clip(1)
    found = np.flatnonzero(live[:rings] > 0.2)
    if len(found) < 0.2 * rings:
        return 0, rings - 1
    # Black blood does not change either, and blanking it would take a ring-down or a thin wall with it.
    first, last = min(int(found[0]), rings // 6), int(found[-1])
    # JPEG spreads the speckle's flicker over a block, and so into whatever is drawn around the scan.
    return first, last - _BLOCK_PX if last < rings - 2 else last


def _marks(samples: np.ndarray, scan: np.ndarray, ring: np.ndarray, ring_down: int) -> np.ndarray:
    """Bright pixels that never change. Saturated tissue does not either, but it is no thin stroke."""
    cut = len(samples) // 10
    ordered = np.sort(samples, axis=0)
    low, middle, high = ordered[cut], ordered[len(samples) // 2], ordered[-1 - cut]
    stroke = cv2.morphologyEx(middle, cv2.MORPH_TOPHAT, np.ones((9, 9), np.uint8))
    steady = (high - low < 0.15 * middle) & (middle > _dimmest_mark(middle, ring, ring_down))
    return scan & steady & ((stroke > 50) | ((middle < 240) & (high - low < 0.06 * middle)))


def _dimmest_mark(picture: np.ndarray, ring: np.ndarray, ring_down: int) -> np.ndarray:
    """Ring-down is as bright, thin and steady as a drawing, so in its rings a mark must outshine most of its own."""
    near, dimmest = ring < ring_down, np.full(ring.max() + 1, 60.0)  # Red text is only a dark grey.
    greys, rings = cv2.dilate(picture, np.ones((7, 7), np.uint8))[near], ring[near]
    for each in np.unique(rings):
        dimmest[each] = max(np.median(greys[rings == each]) + 30, 100)
    return dimmest[ring]


def _mask(scan: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Strokes that lie close together are writing, which is blanked whole so that no outline can be read.
    grown = cv2.dilate(marks.astype(np.uint8), np.ones((3, 3), np.uint8))
    joined = cv2.morphologyEx(grown, cv2.MORPH_CLOSE, np.ones((5, 15), np.uint8))
    _, _, boxes, _ = cv2.connectedComponentsWithStats(joined)
    for left, top, width, height, _ in boxes[1:]:
        inked = grown[top : top + height, left : left + width].any(0).mean()  # A row of ticks is mostly gaps.
        if width > max(20, 2 * height) and inked > 0.5:
            scan[max(top - 3, 0) : top + height + 3, max(left - 4, 0) : left + width + 4] = False
    covered = (grown > 0) & scan
    _, nearest = cv2.distanceTransformWithLabels(
        covered.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    donors = np.flatnonzero(~covered)[nearest[covered].astype(int) - 1]
    return scan * np.uint8(255), np.flatnonzero(covered), donors
