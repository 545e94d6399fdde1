"""Temporal encoders, from Huang et al., Medical Image Analysis 89 (2023) 102922, section 3.2."""

from collections.abc import Sequence

import cv2
import numpy as np

_SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)


def key_frames(frame: int, count: int, *, gated: bool) -> list[int]:
    """The five frames that encode `frame`. Gated frames are a heartbeat apart, so there it stands alone."""
    return [frame if gated else min(max(frame + step, 0), count - 1) for step in range(-2, 3)]


def visual_persistence(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Five consecutive 8-bit frames as three channels, in which still tissue stands out from moving blood.

    The channels are the mean of the five sharpened frames, the middle frame, and the mean of the
    middle three less the middle one, mapped from -255..255 to 0..255.
    """
    before, middle, after = frames[1:4]
    sharpened = np.zeros(middle.shape, np.uint16)
    for frame in frames:
        sharpened += cv2.filter2D(frame, -1, _SHARPEN)
    change = before.astype(np.int16) + after - middle - middle
    persistence = cv2.convertScaleAbs(sharpened, alpha=1 / 5)
    return cv2.merge([persistence, middle, cv2.convertScaleAbs(change, alpha=1 / 6, beta=127.5)])
