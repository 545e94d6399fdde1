"""A folder of pictures, one for each frame."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..vessel.calibration import Calibration
from ..vessel.errors import PullbackError
from .input_files import InputFile
from .recording import Header, check_size, decode_grey, frame_steps, some_frames, to_8_bits, white_of

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}
_STRAYS = 4  # So few pictures of another name or type are thumbnails, logos or copies.


def frame_files(files: Sequence[InputFile]) -> list[InputFile]:
    """The numbered pictures among a folder's files, in numeric order."""
    groups = defaultdict(list)
    for file in files:
        if file.path.suffix.lower() in PICTURE_SUFFIXES and file.numbers:
            groups[_pattern(file), file.path.suffix.lower()].append(file)
    largest = max(groups, key=lambda key: len(groups[key]), default=None)
    kept = [group for key, group in groups.items() if len(group) > _STRAYS or (largest and key[0] == largest[0])]
    return sorted((file for group in kept for file in group), key=lambda file: (file.numbers, file.path.name))


def frame_numbers(files: Sequence[InputFile]) -> list[int]:
    """The number that counts the frames in each of these sorted files' names."""
    numbers = [file.numbers for file in files]
    if len(set(map(_pattern, files))) > 1:
        raise PullbackError("the files' names follow several patterns; keep one pullback in a folder")
    if any(a == b for a, b in pairwise(numbers)):
        raise PullbackError("two files have the same number, so the frames' order is unclear")
    counters = [column for column in zip(*numbers, strict=True) if len(set(column)) == len(files)]
    if not counters:
        raise PullbackError("the numbers in the files' names start over; keep one pullback in a folder")
    return list(counters[-1])


def _pattern(file: InputFile) -> str:
    return re.sub(r"[0-9]+", "#", file.path.stem).lower()


class FrameFolder:
    def __init__(self, files: Sequence[InputFile]) -> None:
        self._files, self.count = files, len(files)
        height, width = decode_grey(files[0].read(), 0).shape
        self.shape = (height, width)
        check_size(self.count, self.shape)
        self.header = Header(Calibration(frame_steps=frame_steps(frame_numbers(files))))

    def frames(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        pictures = (self._picture(k) for k in range(self.count) if k in wanted)
        return (each if each.dtype == np.uint8 else to_8_bits(each, self._white) for each in pictures)

    def _picture(self, frame: int) -> np.ndarray:
        return decode_grey(self._files[frame].read(), frame)

    @cached_property
    def _white(self) -> int:
        return white_of(map(self._picture, some_frames(self.count)))
