"""Finding where the catheter stands still, at either end of a recording."""

from collections.abc import Iterable

import cv2
import numpy as np

_FEWEST_STILL, _FEWEST_MOVING, _MOST_STILL = 4, 6, 200  # beats
_ALIKE_BY_CHANCE = 6  # So many beats may look alike in an even stretch of vessel.


def moving_beats(gated_frames: Iterable[np.ndarray]) -> tuple[int, int]:
    """The last beat of a standstill at the start, and the first of one at the end; else the first and the last."""
    blurred = (cv2.GaussianBlur(frame, (0, 0), len(frame) / 85) for frame in gated_frames)
    looks = np.array([cv2.resize(each, (32, 32), interpolation=cv2.INTER_AREA).ravel() for each in blurred], np.float32)
    looks -= looks.mean(1, keepdims=True)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    first = _still_beats(looks)
    return first, len(looks) - 1 - _still_beats(looks[first:][::-1])


def _still_beats(looks: np.ndarray) -> int:
    """While the catheter moves, beats differ more the further apart they are. While it stands, they do not."""
    head = looks[: min(len(looks) - _FEWEST_MOVING, _MOST_STILL)] if len(looks) > _FEWEST_MOVING else looks[:0]
    unlike, found = 1 - head @ head.T, 0
    for last in range(_FEWEST_STILL - 1, len(head)):
        half = (last + 1) // 2
        neighbours = np.median(unlike.diagonal(1)[:last])
        if max(unlike[last, :half].mean(), unlike[0, half : last + 1].mean()) <= 1.4 * neighbours + 1e-4:
            found = last
        elif last > found + _FEWEST_STILL:
            break
    return found if found and _moves_after(looks, unlike, found) else 0


def _moves_after(looks: np.ndarray, unlike: np.ndarray, last: int) -> bool:
    """A vessel that looks the same all along shows no standstill. A short one counts only if it ends plainly."""
    standing = unlike[:last, :last].mean()
    moving = np.median(1 - (looks[last:-4] * looks[last + 4 :]).sum(1))
    starting = 1 - (looks[:last] @ looks[last + 2]).mean()
    return bool(standing < 0.4 * moving and (last >= _ALIKE_BY_CHANCE or standing < 0.25 * starting))
