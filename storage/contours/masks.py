"""Label masks, as a folder of pictures or as NIfTI: 0 outside, 1 wall, 2 lumen."""

import io
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from contourpy import contour_generator
lazy import nibabel
lazy from PIL import Image

from ...vessel.contours import area, centroid, evenly_spaced
from ...vessel.errors import UsageError
from ..entries import Points, Tracing
from ..frame_folder import frame_files, frame_numbers
from ..input_files import InputFile

_POINTS = 192
_MOST_NIFTI_FRAMES = 32_767


def read_mask_folder(folder: Path, shape: tuple[int, int]) -> dict[int, Tracing]:
    files = frame_files([InputFile(path) for path in folder.iterdir() if not path.name.startswith(".")])
    if not files:
        raise UsageError("it holds no numbered pictures")
    numbers = frame_numbers(files)
    if 0 in numbers:
        raise UsageError("it has a mask numbered 0, and frames are numbered from 1")

    def labels(file: InputFile) -> np.ndarray:
        with Image.open(file.disk) as picture:  # Pillow keeps a palette's indices, which are the labels.
            if picture.size != shape[::-1]:
                raise UsageError(f"{file.disk.name} is not {shape[1]} x {shape[0]} px, as the frames are")
            pixels = np.asarray(picture)
        return pixels if pixels.ndim == 2 else pixels[..., :3].astype(np.int32) @ [1, 1 << 8, 1 << 16]

    return _tracings((number - 1, labels(file)) for number, file in zip(numbers, files, strict=True))


def read_nifti(path: Path, count: int, shape: tuple[int, int]) -> dict[int, Tracing]:
    image: Any = nibabel.load(path, keep_file_open=True)
    if tuple(image.shape[:3]) != (*shape[::-1], count) or np.prod(image.shape[3:]) != 1:
        raise UsageError(f"its shape is {image.shape}, and the pullback's is {(*shape[::-1], count)}")
    return _tracings((k, np.asarray(image.dataobj[:, :, k]).reshape(shape[::-1]).T) for k in range(count))


def write_nifti(
    path: Path, frames: Iterable[np.ndarray], shape: tuple[int, int, int], spacing_mm: tuple[float, float, float | None]
) -> None:
    """Streamed, so `shape` (frames, height, width) is given ahead. Without a frame spacing, no unit is stated."""
    header = nibabel.Nifti2Header() if shape[0] > _MOST_NIFTI_FRAMES else nibabel.Nifti1Header()
    header.set_data_shape(shape[::-1])
    header.set_data_dtype(np.uint8)
    affine = np.diag([*spacing_mm[:2], spacing_mm[2] or 1, 1])
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header.set_xyzt_units("mm" if spacing_mm[2] else "unknown")
    header.write_to(start := io.BytesIO())
    # Speckle never repeats, so to look only for runs loses nothing and is twice as fast.
    gzip = zlib.compressobj(1, wbits=31, strategy=zlib.Z_RLE)
    with path.open("wb") as file:
        file.write(gzip.compress(start.getvalue()))
        file.writelines(gzip.compress(frame.tobytes()) for frame in frames)
        file.write(gzip.flush())


def _tracings(masks: Iterator[tuple[int, np.ndarray]]) -> dict[int, Tracing]:
    """Tools differ in which label is the lumen, so it is the enclosed one. A label alone goes by the other masks."""
    tracings, alone, walls, lumens = {}, {}, set(), set()
    for frame, mask in masks:
        labels = np.unique(mask[mask != 0]).tolist()
        if len(labels) > 2:
            raise UsageError(f"frame {frame + 1} has {len(labels)} labels, and a mask has a wall and a lumen")
        if len(labels) == 2:
            first, second = (mask == label for label in labels)
            lumen, wall = labels if _embraced(first, second) > _embraced(second, first) else labels[::-1]
            tracings[frame] = Tracing(_points(_outlines(mask == lumen)[0]), _points(_outlines(mask != 0)[0]))
            lumens.add(lumen)
            walls.add(wall)
        elif labels:
            alone[frame] = labels[0], _outlines(mask != 0)[:2]
    for frame, (label, (outer, *inner)) in alone.items():
        if (
            inner
            and area(inner[0]) > 0.05 * area(outer)
            and cv2.pointPolygonTest(outer.astype(np.float32), centroid(inner[0]).tolist(), False) > 0
        ):
            tracings[frame] = Tracing(_points(inner[0]), _points(outer))  # a ring, which is a wall
        else:
            tracings[frame] = Tracing(eem=_points(outer)) if label in walls - lumens else Tracing(_points(outer))
    return tracings


def _embraced(region: np.ndarray, by: np.ndarray) -> float:
    """The share of a region that lies in another's convex hull. A wall may be a crescent, and enclose nothing."""
    outlines, _ = cv2.findContours(by.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.fillConvexPoly(np.zeros(by.shape, np.uint8), cv2.convexHull(np.concatenate(outlines)), (1,))
    return float(hull[region].mean())


def _outlines(region: np.ndarray) -> list[np.ndarray]:
    """Largest first. They run between the pixels, where OpenCV's run through them and lose half a pixel."""
    left, top, width, height = cv2.boundingRect(region.astype(np.uint8))
    box = np.pad(region[top : top + height, left : left + width], 1).astype(float)
    lines: Any = contour_generator(z=box, line_type="Separate").lines(0.5)
    return sorted((line[:-1] + np.array([left - 1, top - 1]) for line in lines), key=area, reverse=True)


def _points(outline: np.ndarray) -> Points:
    return evenly_spaced(outline, _POINTS).round(3).tolist()
