"""A pullback in DICOM, streamed a frame at a time: one multi-frame file, or one file a frame."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options, get_expected_length

from ..vessel.errors import PullbackError
from .dicom_header import read_header
from .dicom_stream import open_dicom
from .frame_folder import frame_numbers
from .input_files import InputFile
from .recording import check_size, decode_grey, frame_steps, some_frames, to_8_bits, white_of


def _rle(data: bytes, ds: Dataset) -> np.ndarray:
    kind = np.dtype(f"<u{ds.BitsAllocated // 8}")
    planes = np.frombuffer(imagecodecs.dicomrle_decode(data, kind), kind)
    return planes.reshape(ds.SamplesPerPixel, ds.Rows, ds.Columns).transpose(1, 2, 0)


def _jpeg(data: bytes, _: Dataset) -> np.ndarray:
    pixels = imagecodecs.jpeg8_decode(data)
    # Where the data ends early, this decoder says nothing and fills the last rows with middle grey.
    last = pixels[-1, -1].flat[0]
    filled = last >= 128 and not last & (last - 1) and (pixels[-1] == last).all() and (pixels[0] != last).any()
    if filled or not data.rstrip(b"\0").endswith(b"\xff\xd9"):
        raise ValueError("cut short")
    return pixels


def _native(data: bytes, ds: Dataset) -> np.ndarray:
    options = as_pixel_options(ds, number_of_frames=1, pixel_keyword="PixelData", pixel_vr="OB")
    return get_decoder(ds.file_meta.TransferSyntaxUID).as_array(data, raw=True, **options)[0]


# Decoders are named, so that results do not depend on what else is installed.
_DECODERS: dict[str, Callable[[bytes, Dataset], np.ndarray]] = {
    uid.RLELossless: _rle,
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, _native),
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, lambda data, _: imagecodecs.jpegls_decode(data)),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, lambda data, _: imagecodecs.jpeg2k_decode(data)),
}


class DicomFile:
    def __init__(self, file: InputFile, series_count: int | None = None) -> None:
        self._file = file
        with open_dicom(file) as (ds, _):
            self.ds = ds
        if "Rows" not in ds or "Columns" not in ds:
            raise PullbackError("the file ends before its frames begin, or holds none")
        self._syntax: uid.UID = ds.file_meta.TransferSyntaxUID
        if self._syntax not in _DECODERS:
            name = self._syntax.name if self._syntax.keyword else "an unknown transfer syntax"
            raise PullbackError(f"it is stored as {name}; ask the site for uncompressed or JPEG frames")
        self.count, self.shape = int(ds.get("NumberOfFrames") or 1), (int(ds.Rows), int(ds.Columns))
        check_size(self.count, self.shape)
        self.header = read_header(ds, series_count or self.count)

    def frames(self, wanted: Container[int], white: int | None = None) -> Iterator[np.ndarray]:
        return (self._grey(pixels, white) for pixels in self.pixels(wanted))

    def pixels(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        found = 0
        for index, data in enumerate(self._stored_frames()):
            found = index + 1
            if index in wanted:
                yield self._decode(data, index)
        if found != self.count:
            cause = "the file is cut short" if found < self.count else "the header is wrong"
            raise PullbackError(f"{cause}: it declares {self.count:,} frames and holds {found:,}")

    def _stored_frames(self) -> Iterator[bytes]:
        with open_dicom(self._file) as (ds, stream):
            if self._syntax.is_compressed:
                try:
                    yield from generate_frames(stream, number_of_frames=self.count)
                except ValueError, EOFError:
                    raise PullbackError("the file is cut short, or its frames are damaged") from None
                return
            size = get_expected_length(ds) // self.count
            while len(data := stream.read(size)) == size:
                yield data

    def _decode(self, data: bytes, index: int) -> np.ndarray:
        if self._syntax == uid.JPEGBaseline8Bit:
            return decode_grey(data, index)
        try:
            return np.squeeze(_DECODERS[self._syntax](data, self.ds))
        except RuntimeError, ValueError:
            raise PullbackError(f"frame {index + 1} is damaged or cut short") from None

    def _grey(self, pixels: np.ndarray, white: int | None) -> np.ndarray:
        colours = self.ds.PhotometricInterpretation
        if colours == "PALETTE COLOR":
            return self._palette[pixels]
        if pixels.ndim == 3:
            # JPEG 2000 undoes its own colour transforms, so only these forms still have luma first.
            luma_first = colours.startswith(("YBR_FULL", "YBR_PARTIAL"))
            pixels = pixels[..., 0] if luma_first else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if pixels.dtype != np.uint8:
            pixels = to_8_bits(pixels, white or self._white)
        return 255 - pixels if colours == "MONOCHROME1" else pixels

    @cached_property
    def _palette(self) -> np.ndarray:
        """The grey of each index."""
        indices = np.arange(2**self.ds.BitsAllocated, dtype=f"u{self.ds.BitsAllocated // 8}")
        colours = apply_color_lut(indices[None], self.ds)[..., :3]
        grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
        return cv2.convertScaleAbs(grey, alpha=255 / white_of([colours]))[0]

    @cached_property
    def _white(self) -> int:
        return white_of(self.pixels(some_frames(self.count)))


class DicomSeries:
    """Single-frame files, in the order of their instance numbers or else of the numbers in their names."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        parts = [DicomFile(file, len(files)) for file in sorted(files, key=lambda file: file.numbers)]
        numbers = [part.ds.get("InstanceNumber") for part in parts]
        if None in numbers or len(set(numbers)) < len(numbers):
            numbers = frame_numbers(sorted(files, key=lambda file: file.numbers))
        numbered = sorted(zip(map(int, numbers), parts, strict=True), key=lambda pair: pair[0])  # pyright: ignore[reportArgumentType]
        self._parts = [part for _, part in numbered]
        self.count, self.shape = len(parts), parts[0].shape
        check_size(self.count, self.shape)
        if len({part.header.calibration.pixel_mm for part in parts}) > 1:
            raise PullbackError("its files differ in pixel size")
        header = self._parts[0].header
        steps = header.calibration.frame_steps or frame_steps([number for number, _ in numbered])
        self.header = replace(header, calibration=replace(header.calibration, frame_steps=steps))

    def frames(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        white = white_of(frame for k in some_frames(self.count) for frame in self._parts[k].pixels([0]))
        return (frame for k, part in enumerate(self._parts) if k in wanted for frame in part.frames([0], white))
