"""Frames as sharded, checksummed OME-Zarr 0.5."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.errors import ChunkNotFoundError

from ..vessel.errors import PullbackError
from .study_folder import DAMAGED

SHARD = 32  # frames; two writers in one shard lose frames, so a shard is always written whole
_LEVEL = -5  # Speckle hardly compresses: level 1 saves another 5% of the disk, and takes three times as long.
SHRINK = 4  # how much smaller the second level is

# Without these a shard that was never written reads as black frames.
_STRICT: Any = {"write_empty_chunks": True, "read_missing_chunks": False}
zarr.config.set({"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"})


class DamagedFrames(PullbackError):
    def __init__(self, reason: str = "its stored frames are damaged; run its source again to mend them") -> None:
        super().__init__(reason)


class Stack:
    """An array of frames on disk. If it turns out to be damaged, the file `alarm` is made."""

    def __init__(self, array: zarr.Array, alarm: Path | None = None) -> None:
        self._array, self._alarm = array.with_config(_STRICT), alarm
        self.shape: tuple[int, ...] = array.shape

    @classmethod
    def open(cls, path: Path, alarm: Path | None = None) -> Stack:
        try:
            return cls(zarr.open_array(path, mode="r"), alarm)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            raise sound_alarm(alarm) from None

    @classmethod
    def create(cls, path: Path, shape: tuple[int, ...], *, compress: bool) -> Stack:
        array = zarr.create_array(
            path,
            shape=shape,
            dtype="uint8",
            chunks=(1, *shape[1:]),
            shards=(SHARD, *shape[1:]),
            compressors=ZstdCodec(level=_LEVEL, checksum=True) if compress else Crc32cCodec(),
            dimension_names=("z", "y", "x", "c")[: len(shape)],
        )
        return cls(array)

    def __len__(self) -> int:
        return self.shape[0]

    def write_shard(self, number: int, frames: np.ndarray) -> None:
        self._array[number * SHARD : number * SHARD + len(frames)] = frames

    def read(self, frames: slice | list[int] | np.ndarray) -> np.ndarray:
        try:
            return np.asarray(self._array[frames] if isinstance(frames, slice) else self._array.oindex[frames])
        except ChunkNotFoundError, RuntimeError, ValueError, IndexError, TypeError:
            raise sound_alarm(self._alarm) from None

    def each(self, frames: Iterable[int]) -> Iterator[np.ndarray]:
        """These frames one after another, with few in memory at once."""
        for block in batched(frames, SHARD, strict=False):
            yield from self.read(list(block))


def sound_alarm(alarm: Path | None) -> DamagedFrames:
    """Have the next run mend the frames, unless the study cannot be written to."""
    if alarm:
        with suppress(OSError):
            alarm.touch()
    return DamagedFrames()


class FrameWriter:
    """Writes a pullback's frames at full size, and small for gating."""

    def __init__(self, path: Path, count: int, shape: tuple[int, int]) -> None:
        zarr.create_group(path, attributes=_ome((1, 1), None, None))
        self._small_shape = (max(shape[0] // SHRINK, 1), max(shape[1] // SHRINK, 1))
        self._full = Stack.create(path / "0", (count, *shape), compress=True)
        self._small = Stack.create(path / "1", (count, *self._small_shape), compress=False)

    def write_shard(self, number: int, frames: np.ndarray) -> None:
        height, width = self._small_shape
        whole_blocks = frames[:, : height * SHRINK, : width * SHRINK]
        small = [cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in whole_blocks]
        self._full.write_shard(number, frames)
        self._small.write_shard(number, np.stack(small))


def open_frames(path: Path, *, small: bool = False) -> Stack:
    return Stack.open(path / ("1" if small else "0"), path.with_name(DAMAGED))


def set_scale(path: Path, pixel_mm: tuple[float, float], frame_mm: float | None) -> None:
    """Let viewers such as napari show the frames at their true size."""
    zarr.open_group(path, mode="r+").update_attributes(_ome(pixel_mm, "millimeter", frame_mm))


def _ome(pixel: tuple[float, float], unit: str | None, frame_mm: float | None) -> dict[str, Any]:
    units = {"z": unit if frame_mm else None, "y": unit, "x": unit}
    axes = [{"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name, unit in units.items()]
    x, y = pixel
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [frame_mm or 1, y * factor, x * factor]},
                {"type": "translation", "translation": [0, y * (factor - 1) / 2, x * (factor - 1) / 2]},
            ],
        }
        for level, factor in enumerate((1, SHRINK))
    ]
    return {"ome": {"version": "0.5", "multiscales": [{"name": "frames", "axes": axes, "datasets": datasets}]}}
