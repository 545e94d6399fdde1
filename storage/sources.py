"""The files that hold one pullback."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..vessel.errors import PullbackError
from .dicom import DicomFile, DicomSeries
from .dicom_stream import has_preamble
from .files import digest
from .frame_folder import FrameFolder
from .input_files import InputFile
from .recording import Recording


def place_of(path: Path | str) -> str:
    """Stands for a path wherever the path itself must not be kept."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    path: Path  # absolute
    files: tuple[InputFile, ...] = ()
    kind: Literal["dicom", "series", "pictures"] = "dicom"
    fault: str = ""  # why it cannot be read, where finding it has already shown that
    exam: str = ""  # its Study Instance UID, which is never stored

    @property
    def place(self) -> str:
        return place_of(self.path)

    @property
    def stand_in(self) -> str:
        """The id under which it is listed while it cannot be read."""
        return f"p{self.place[:12]}"

    def version(self) -> str:
        """Changes whenever the source is written to, and is quick to get."""
        return digest(self.place, [file.stamp() for file in self.files])

    def sha256(self, alive: Callable[[], None]) -> str:
        """Of the file, or of all its files one after another."""
        total = hashlib.sha256()
        for file in self.files:
            with file.open() as content:
                while chunk := content.read(1 << 22):
                    total.update(chunk)
                    alive()
        return total.hexdigest()

    def open(self) -> Recording:
        if self.fault:
            raise PullbackError(self.fault)
        if self.kind == "pictures":
            return FrameFolder(self.files)
        if self.kind == "series":
            return DicomSeries(self.files)
        if not has_preamble(self.files[0]):
            raise PullbackError("it is not a DICOM file, or it is cut short")
        return DicomFile(self.files[0])
