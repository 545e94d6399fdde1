"""What every kind of input gives: grey frames, and the few facts about them that may be kept."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from ..vessel.calibration import Calibration
from ..vessel.errors import PullbackError

MOST_FRAMES, LONGEST_SIDE_PX, SHORTEST_SIDE_PX = 100_000, 2048, 32


@dataclass(frozen=True)
class Labels:
    subject: str = ""
    visit: str = ""
    vessel: str = ""
    site: str = ""


@dataclass(frozen=True)
class Header:
    """The allow-list: nothing else from a source's header reaches the study."""

    calibration: Calibration = field(default_factory=Calibration)
    labels: Labels = field(default_factory=Labels)
    console: str = ""
    acquired: str = ""  # YYYYMMDD
    scan_px: tuple[int, int, int, int] | None = None  # left, top, right, bottom, all inside the scan


class Recording(Protocol):
    header: Header
    count: int
    shape: tuple[int, int]

    def frames(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        """The wanted frames in order, in 8-bit grey, read one at a time."""
        ...


def check_size(count: int, shape: tuple[int, int]) -> None:
    if count < 1:
        raise PullbackError(f"its header gives {count:,} as the number of frames")
    if count > MOST_FRAMES:
        raise PullbackError(f"it has {count:,} frames, and the limit is {MOST_FRAMES:,}")
    if max(shape) > LONGEST_SIDE_PX or min(shape) < SHORTEST_SIDE_PX:
        limits = f"{SHORTEST_SIDE_PX} to {LONGEST_SIDE_PX:,} px"
        raise PullbackError(f"its frames are {shape[1]} x {shape[0]} px, and a side must be {limits}")


def decode_grey(data: bytes, frame: int) -> np.ndarray:
    """A JPEG, PNG, TIFF or BMP picture, at its own depth. Decoding straight to grey skips most of the work."""
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    except cv2.error:
        raise PullbackError(f"frame {frame + 1} is far past the limit of {LONGEST_SIDE_PX:,} px a side") from None
    if image is None:
        raise PullbackError(f"frame {frame + 1} is damaged or cut short")
    return image


def frame_steps(numbers: Sequence[int]) -> tuple[float, ...] | None:
    """Where numbers mostly count up by one but have gaps, frames are missing, and the rest keep their times."""
    gaps = np.diff(numbers)
    if len(gaps) >= 10 and gaps.min() == 1 and 0.5 <= np.mean(gaps == 1) < 1:
        return tuple(float(number - numbers[0]) for number in numbers)
    return None


def some_frames(count: int) -> range:
    return range(0, count, count // 8 + 1)


def white_of(samples: Iterable[np.ndarray]) -> int:
    """Files often declare more bits than they use, so white is the top of the least depth that holds them."""
    brightest = max(int(sample.max()) for sample in samples)
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 15, 16, 32) if brightest < 2**bits)


def to_8_bits(pixels: np.ndarray, white: int) -> np.ndarray:
    return cv2.convertScaleAbs(pixels.astype(np.float32).clip(0), alpha=255 / white)
