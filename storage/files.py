"""Writing so that a kill or a power cut leaves the old file or the new one, and never half of one."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..vessel.errors import UsageError

PARTIAL = ".partial-"


class DamagedRecord(UsageError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.parent.name}/{path.name} in the study is damaged. Restore it from a backup.")


class _Sealed(msgspec.Struct):
    sha256: str
    record: msgspec.Raw


def digest(*parts: object) -> str:
    """Stands for anything that can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal(value: object) -> bytes:
    """One line of JSON that carries its own checksum, so that a changed byte is never believed."""
    record = msgspec.json.encode(value)
    return msgspec.json.encode(_Sealed(hashlib.sha256(record).hexdigest(), msgspec.Raw(record))) + b"\n"


def unseal[T](line: bytes, kind: type[T]) -> T | None:
    """The record in a sealed line, or None if the line is damaged."""
    try:
        record = msgspec.json.decode(line, type=_Sealed).record
        return msgspec.json.decode(record, type=kind) if seal(record) == line else None
    except msgspec.DecodeError, UnicodeDecodeError:
        return None


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file whole. One that already holds `content` is left alone, so its date means something."""
    if path.exists() and path.read_bytes() == content:
        return
    with scratch(path.parent) as partial:
        partial.write_bytes(content)
        publish(partial, path)


@dataclass(frozen=True)
class Record[T]:
    """A sealed JSON file. One that is `derived` can be made again, so if it is damaged it counts as missing."""

    path: Path
    kind: type[T]
    derived: bool = False

    def read(self) -> T | None:
        try:
            value = unseal(self.path.read_bytes(), self.kind)
        except FileNotFoundError:
            return None
        if value is None and not self.derived:
            raise DamagedRecord(self.path)
        return value

    def get(self) -> T:
        """The record, where an earlier step is known to have written it."""
        if (value := self.read()) is None:
            raise DamagedRecord(self.path)
        return value

    def write(self, value: T) -> None:
        write_bytes(self.path, seal(value))


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A fresh name in `folder`. Whatever still has that name afterwards is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{PARTIAL}{secrets.token_hex(6)}"
    try:
        yield path
    finally:
        remove(path)


def publish(partial: Path, path: Path) -> None:
    """Give a finished file or folder its real name, once its bytes are on the disk."""
    for each in partial.rglob("*") if partial.is_dir() else [partial]:
        if each.is_file():
            with each.open("r+b") as file:
                os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch(path.parent) as old:
        if path.is_dir():
            path.replace(old)
        partial.replace(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
