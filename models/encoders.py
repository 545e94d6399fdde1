"""Temporal encoders. Each takes five consecutive 8-bit frames and gives channels for the middle one.

`speckle` is our own, and gives one. The others give three, and are from Huang et al., Medical Image Analysis 89 (2023)
102922, section 3.2.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from ..vessel.contours import directions
from .recipe import Channels

NO_SPECKLE = 128  # kept speckle, where frames have none in common
_SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
_TURN_STEP_DEG = 0.5
_STEPS = np.array(sorted(range(-40, 41), key=abs))  # in this order, so that a tie is no turn
_RAYS, _RING_PX, _SHORTLIST = 256, 2, 5


def key_frames(frame: int, count: int, *, gated: bool) -> list[int]:
    """The five frames that encode `frame`. Gated frames are a heartbeat apart, so there it stands alone."""
    return [frame if gated else min(max(frame + step, 0), count - 1) for step in range(-2, 3)]


def channel_count(encoders: Iterable[Channels]) -> int:
    return sum(1 if encoder == "speckle" else 3 for encoder in encoders)


def channels_of(wanted: Iterable[Channels], encoders: Sequence[Channels]) -> list[int]:
    """Where the channels of some encoders lie, in a frame that has those of `encoders`."""
    owners = [encoder for encoder in encoders for _ in range(channel_count([encoder]))]
    return [index for encoder in wanted for index, owner in enumerate(owners) if owner == encoder]


def encode(encoders: Iterable[Channels], frames: Sequence[np.ndarray], catheter_px: np.ndarray) -> np.ndarray:
    """Height x width x the channels of each encoder."""
    channels = []
    for encoder in encoders:
        match encoder:
            case "one-frame":
                channels += [frames[2]] * 3
            case "three-frame":
                channels.extend(frames[1:4])
            case "alignment":
                channels += _alignment(frames, catheter_px)
            case "persistence":
                channels += [_mean(_sharpened(frames)), frames[2], _change(frames[1:4], frames[2])]
            case "speckle":
                channels.append(_kept_speckle(frames))
    return cv2.merge(channels)


def best_turns_deg(frames: Sequence[np.ndarray], centre_px: np.ndarray) -> list[float]:
    """How far to turn each frame, anticlockwise, for the least squared difference from the next (Eq. 2).

    In polar form a turn is a shift, so one correlation by FFT ranks all 81 angles at once. Its peak is flat, and
    how the frame is sampled decides among the best few, so those are then tried as the paper tries them.
    """
    height, width = frames[0].shape
    reach = min(*centre_px, width - 1 - centre_px[0], height - 1 - centre_px[1])
    radii, x, y = _rings(*centre_px.tolist(), float(reach))
    spectra = np.fft.rfft(np.stack([cv2.remap(frame, x, y, cv2.INTER_LINEAR) for frame in frames], dtype=np.float32))
    cross = radii @ (spectra[:-1] * spectra[1:].conj())  # A ring's weight is its area.
    likeness = np.fft.irfft(cross * (np.arange(cross.shape[1]) > 0), round(360 / _TURN_STEP_DEG))[:, _STEPS]
    shortlists = _STEPS[np.argsort(-likeness, kind="stable")[:, :_SHORTLIST]] * _TURN_STEP_DEG
    return [
        min(angles, key=lambda angle, a=a, b=b: cv2.norm(turned(a, centre_px, angle), b, cv2.NORM_L2SQR))
        for (a, b), angles in zip(pairwise(frames), shortlists.tolist(), strict=True)
    ]


@lru_cache(4)
def _rings(x_px: float, y_px: float, reach_px: float) -> list[np.ndarray]:
    """The radius of each ring, and the x and y of its samples."""
    radii = np.arange(_RING_PX / 2, reach_px, _RING_PX)
    x, y = directions(_RAYS).T[:, None] * radii[:, None]
    return [each.astype(np.float32) for each in (radii, x + x_px, y + y_px)]


def turned(frame: np.ndarray, centre_px: np.ndarray, degrees: float) -> np.ndarray:
    return cv2.warpAffine(frame, cv2.getRotationMatrix2D(centre_px.tolist(), degrees, 1), frame.shape[::-1])


def _alignment(frames: Sequence[np.ndarray], centre_px: np.ndarray) -> list[np.ndarray]:
    """Eqs. 3 and 4. The outer frames take both turns, so that all five line up with the middle one."""
    a, b, c, d = best_turns_deg(frames, centre_px)
    turns = (a + b, b, 0, -c, -c - d)
    sharp = _sharpened([turned(frame, centre_px, turn) for frame, turn in zip(frames, turns, strict=True)])
    return [_mean(sharp), frames[2], _change(sharp[1:4], frames[2])]


def _kept_speckle(frames: Sequence[np.ndarray]) -> np.ndarray:
    """How much of its fine texture each place keeps from frame to frame: 128 for none, and 255 for all.

    Tissue keeps some, and blood, however bright, none. Where nothing changes, as in gated input, it is 128 too.
    """
    fine = [cv2.subtract(frame, cv2.blur(frame, (5, 5)), dtype=cv2.CV_16S) for frame in frames]
    kept, lost = (
        cv2.boxFilter(_total([np.abs(join(*two)) for two in pairwise(fine)]), -1, (3, 3), normalize=False)
        for join in (np.add, np.subtract)
    )
    share = cv2.divide(kept, cv2.add(kept, lost), scale=255, dtype=cv2.CV_8U)
    np.copyto(share, NO_SPECKLE, where=lost == 0)
    return share


def _sharpened(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [cv2.filter2D(frame, -1, _SHARPEN) for frame in frames]


def _total(frames: Sequence[np.ndarray]) -> np.ndarray:
    total = frames[0].astype(np.int16)
    for frame in frames[1:]:
        total += frame
    return total


def _mean(frames: Sequence[np.ndarray]) -> np.ndarray:
    return cv2.convertScaleAbs(_total(frames), alpha=1 / len(frames))


def _change(three: Sequence[np.ndarray], middle: np.ndarray) -> np.ndarray:
    """The mean of three frames less the middle frame, mapped from -255..255 to 0..255."""
    return cv2.convertScaleAbs(_total(three) - middle * np.int16(3), alpha=1 / 6, beta=127.5)
