"""A folder of pictures, one for each frame."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..vessel.calibration import Calibration
from ..vessel.errors import PullbackError
from .recording import Header, check_size, decode_grey

_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}


def numbers_in(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]


def frame_files(files: Sequence[Path]) -> list[Path]:
    """The numbered pictures among a folder's files, in numeric order."""
    pictures = [f for f in files if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]
    return sorted(filter(numbers_in, pictures), key=lambda file: (numbers_in(file), file.name))


class FrameFolder:
    def __init__(self, files: Sequence[Path]) -> None:
        numbers = [numbers_in(file) for file in files]
        for a, b in pairwise(numbers):
            if a == b[: len(a)]:
                raise PullbackError(f"two pictures have the number {a[-1]}, so the frames' order is unclear")
        if len({re.sub(r"\d+", "#", file.stem).lower() for file in files}) > 1:
            raise PullbackError("the pictures' names follow several patterns; keep one pullback in a folder")
        self._files, self.count = files, len(files)
        height, width = decode_grey(files[0].read_bytes(), 0).shape
        self.shape = (height, width)
        self.header = Header(Calibration(frame_steps=_steps(np.array([each[-1] for each in numbers], float))))
        check_size(self.count, self.shape)

    def frames(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        return (decode_grey(file.read_bytes(), k) for k, file in enumerate(self._files) if k in wanted)


def _steps(numbers: np.ndarray) -> tuple[float, ...] | None:
    """Where numbers count up by one but for a few gaps, frames are missing, and the rest keep their times."""
    gaps = np.diff(numbers)
    if len(gaps) and gaps.min() == 1 and 0.9 <= np.mean(gaps == 1) < 1:
        return tuple((numbers - numbers[0]).tolist())
    return None
