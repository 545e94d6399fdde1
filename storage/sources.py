"""Finding the pullbacks among a user's files, and opening them."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import dcmread

from ..vessel.errors import PullbackError
from .dicom import DicomFile
from .frame_folder import FrameFolder, frame_files
from .recording import Recording

STUDY_FILE = "study.json"
_FEWEST_IN_A_TREE = 5  # A viewer on a disc has folders with a few numbered icons.


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    """A DICOM file or a folder of frames, by its absolute path."""

    path: Path

    @cached_property
    def files(self) -> list[Path]:
        return frame_files(list(self.path.iterdir())) if self.path.is_dir() else [self.path]

    @property
    def place(self) -> str:
        """Stands for the path wherever the path itself must not be kept."""
        return digest(str(self.path))

    def version(self) -> str:
        """Changes whenever the source is written to, and is quick to get."""
        stats = ((file.name, file.stat()) for file in self.files)
        return digest(self.place, [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])

    def sha256(self) -> str:
        """Of the file, or of a folder's frames one after another."""
        total = hashlib.sha256()
        for file in self.files:
            with file.open("rb") as content:
                hashlib.file_digest(content, lambda: total)
        return total.hexdigest()

    def open(self) -> Recording:
        if not self.files:
            raise PullbackError("the folder holds no numbered pictures")
        if self.path.is_dir():
            return FrameFolder(self.files)
        if not _has_preamble(self.path):
            raise PullbackError("it is not a DICOM file, or it is cut short")
        return DicomFile(self.path)


@dataclass(frozen=True)
class Skipped:
    path: Path
    why: str


def discover(root: Path) -> Iterator[Source | Skipped]:
    """The pullbacks at or under `root`, and the other files with why they are none."""
    if not root.is_dir():
        yield _classify(root)
        return
    seen = set()
    for folder, subfolders, names in root.walk(follow_symlinks=True, on_error=_raise):
        real = folder.resolve()
        if STUDY_FILE in names or real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        frames = set(frame_files(files))
        if len(frames) >= (1 if folder == root and len(frames) == len(files) else _FEWEST_IN_A_TREE):
            yield Source(real)
            yield from (each for file in files if file not in frames and isinstance(each := _classify(file), Source))
        else:
            yield from map(_classify, files)


def _raise(error: OSError) -> None:
    raise error


def _classify(file: Path) -> Source | Skipped:
    """Anything that may be a damaged pullback is a source, so that it fails in plain sight."""
    source = Source(Path(os.path.realpath(file)))
    try:
        if not file.is_file():
            return Skipped(file, "not a regular file")
        if not _has_preamble(file):
            return source if file.suffix.lower() == ".dcm" else Skipped(file, "not a DICOM file")
        ds = dcmread(file, stop_before_pixels=True, specific_tags=["Modality", "NumberOfFrames", "Rows"])
        if ds.file_meta.get("MediaStorageSOPClassUID") == "1.2.840.10008.1.3.10":
            return Skipped(file, "a disc's index")
        if (modality := ds.get("Modality")) not in ("IVUS", "US", "OT", "", None):
            return Skipped(file, f"not ultrasound: its modality is {modality}")
        if "Rows" in ds and int(ds.get("NumberOfFrames") or 1) == 1:
            return Skipped(file, "a still picture")
    except Exception:  # pydicom fails in many ways on a damaged header; ingestion reports it.
        return source
    return source


def _has_preamble(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(132)[128:] == b"DICM"
