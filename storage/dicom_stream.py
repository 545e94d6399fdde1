"""Opening a DICOM file at its pixels, without reading them."""

import io
import logging
import warnings
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from typing import IO, Any

from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble

from .input_files import InputFile

_PIXEL_DATA = 0x7FE00010
_LONGEST_HEADER = 8 << 20  # bytes of a deflated file that are kept at hand

# pydicom quotes header values, patients' names among them, when it warns.
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module="pydicom")


def has_preamble(file: InputFile) -> bool:
    return file.read(132)[128:] == b"DICM"


@contextmanager
def open_dicom(file: InputFile) -> Iterator[tuple[Dataset, Any]]:
    """The header, and a stream that stands at the first byte of the pixel data's value."""
    with file.open() as opened:
        stream: Any = opened
        read_preamble(stream, force=False)
        meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            # pydicom would inflate the whole file into memory. It needs to step back a little as it reads.
            stream = io.BufferedReader(_Inflating(stream), _LONGEST_HEADER)
            ds = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >= _PIXEL_DATA)
            ds.file_meta = FileMetaDataset(meta)
        else:
            stream.seek(0)
            ds = dcmread(stream, stop_before_pixels=True)
        stream.read(8 if ds.original_encoding[0] else 12)  # the element's tag and length, and its type if stated
        yield ds, stream


class _Inflating(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._inflater, self._at = file, zlib.decompressobj(-zlib.MAX_WBITS), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Buffer, /) -> int:
        view, data = memoryview(buffer), b""
        while not data and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(1 << 20)
            data = self._inflater.decompress(packed, len(view))
            if not packed:
                break
        view[: len(data)] = data
        self._at += len(data)
        return len(data)
