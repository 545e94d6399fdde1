"""A multi-frame DICOM file, streamed a frame at a time."""

from collections.abc import Callable, Container, Iterator
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import get_expected_length, iter_pixels

from ..vessel.errors import PullbackError
from .dicom_header import read_header
from .recording import check_size, decode_grey

_PIXEL_DATA_HEADER = 12  # bytes: tag, type, padding, length


def _rle(data: bytes, ds: Dataset) -> np.ndarray:
    kind = np.dtype(f"<u{ds.BitsAllocated // 8}")
    planes = np.frombuffer(imagecodecs.dicomrle_decode(data, kind), kind)
    return planes.reshape(-1, ds.Rows, ds.Columns).transpose(1, 2, 0)


def _jpeg(data: bytes, _: Dataset) -> np.ndarray:
    if not data.rstrip(b"\0").endswith(b"\xff\xd9"):
        raise ValueError("no end marker")
    return imagecodecs.jpeg8_decode(data)


# Decoders are named, so that results do not depend on what else is installed.
_DECODERS: dict[str, Callable[[bytes, Dataset], np.ndarray]] = {
    uid.RLELossless: _rle,
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, lambda data, _: imagecodecs.jpegls_decode(data)),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, lambda data, _: imagecodecs.jpeg2k_decode(data)),
}


class DicomFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._ds = ds = dcmread(file, stop_before_pixels=True)
            self._pixels_at = file.tell()
        if "Rows" not in ds or "Columns" not in ds:
            raise PullbackError("the file ends before its frames begin, or holds none")
        self._syntax: uid.UID = ds.file_meta.TransferSyntaxUID
        if self._syntax not in _DECODERS and self._syntax not in uid.UncompressedTransferSyntaxes:
            name = self._syntax.name if self._syntax.keyword else "a private transfer syntax"
            raise PullbackError(f"it is stored as {name}; ask the site for uncompressed or JPEG frames")
        self.count, self.shape = int(ds.get("NumberOfFrames") or 1), (int(ds.Rows), int(ds.Columns))
        check_size(self.count, self.shape)
        self.header = read_header(ds, self.count)

    def frames(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        return self._compressed(wanted) if self._syntax in _DECODERS else self._native(wanted)

    def _compressed(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        found = 0
        with self._path.open("rb") as file:
            file.seek(self._pixels_at + _PIXEL_DATA_HEADER)
            for index, data in enumerate(generate_frames(file, number_of_frames=self.count)):
                found = index + 1
                if index in wanted:
                    yield self._decode(data, index)
        self._check_count(found)

    def _decode(self, data: bytes, index: int) -> np.ndarray:
        if self._syntax == uid.JPEGBaseline8Bit and self._ds.PhotometricInterpretation != "PALETTE COLOR":
            grey = decode_grey(data, index)
            return grey if self._ds.SamplesPerPixel == 3 else self._grey(grey)
        try:
            return self._grey(_DECODERS[self._syntax](data, self._ds))
        except RuntimeError, ValueError:
            raise PullbackError(f"frame {index + 1} is damaged or cut short") from None

    def _native(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        source = self._path
        if self._syntax.is_deflated:
            source = dcmread(self._path)
        else:
            stored = self._path.stat().st_size - self._pixels_at
            self._check_count(min(stored * self.count // get_expected_length(self._ds), self.count))
        indices = [index for index in range(self.count) if index in wanted]
        return map(self._grey, iter_pixels(source, indices=indices, raw=True))

    def _check_count(self, found: int) -> None:
        if found != self.count:
            cause = "the file is cut short" if found < self.count else "the header is wrong"
            raise PullbackError(f"{cause}: it declares {self.count:,} frames and holds {found:,}")

    def _grey(self, pixels: np.ndarray) -> np.ndarray:
        ds, colours = self._ds, self._ds.PhotometricInterpretation
        pixels, bits = np.squeeze(pixels), ds.BitsStored
        if colours == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, ds)
            bits = 8 * pixels.itemsize
        if pixels.ndim == 3:
            # JPEG 2000 undoes its own colour transforms, so only these forms still have luma first.
            luma_first = colours.startswith(("YBR_FULL", "YBR_PARTIAL"))
            pixels = pixels[..., 0] if luma_first else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if pixels.dtype != np.uint8:
            pixels = cv2.convertScaleAbs(pixels.clip(0), alpha=255 / (2 ** (bits - ds.PixelRepresentation) - 1))
        return 255 - pixels if colours == "MONOCHROME1" else pixels
