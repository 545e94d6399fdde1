"""A file that a user gives, on disk or inside a zip archive."""

import re
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from ..vessel.errors import PullbackError

MOST_MEMBERS, MOST_UNPACKED_GB = 200_000, 100


@dataclass(frozen=True)
class InputFile:
    disk: Path
    member: str = ""

    @property
    def path(self) -> Path:
        """Where it is, with an archive taken as a folder. It only names the file: nothing is unpacked there."""
        return self.disk / self.member.replace("\\", "/").lstrip("/") if self.member else self.disk

    @property
    def numbers(self) -> list[int]:
        """The numbers in its name."""
        return [int(digits) for digits in re.findall(r"[0-9]+", self.path.stem)]

    def open(self) -> IO[bytes]:
        return _archive(self.disk).open(self.member) if self.member else self.disk.open("rb")

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def stamp(self) -> tuple[int, ...]:
        """Changes whenever the file is written to."""
        return _stamp(self.disk)


def archive_members(path: Path) -> list[InputFile]:
    try:
        members = [info for info in _archive(path).infolist() if not info.is_dir()]
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        raise PullbackError("the zip archive is damaged or cut short") from None
    if len(members) > MOST_MEMBERS or sum(info.file_size for info in members) > MOST_UNPACKED_GB * 10**9:
        raise PullbackError(f"the archive is past the limit of {MOST_MEMBERS:,} files or {MOST_UNPACKED_GB} GB")
    if any(info.flag_bits & 1 for info in members):
        raise PullbackError("the zip archive has a password; unpack it first")
    return [InputFile(path, info.filename) for info in members]


def _stamp(path: Path) -> tuple[int, ...]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _archive(path: Path) -> zipfile.ZipFile:
    return _open_archive(path, _stamp(path))


@lru_cache(4)
def _open_archive(path: Path, _stamp: tuple[int, ...]) -> zipfile.ZipFile:
    """Opening reads the whole index, which is too slow to do for each of a folder's frames."""
    return zipfile.ZipFile(path)
