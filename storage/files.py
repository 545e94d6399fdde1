"""Writing so that a kill or a power cut leaves the old file or the new one, and never half of one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file whole. One that already holds `content` is left alone, so its date means something."""
    if path.exists() and path.read_bytes() == content:
        return
    with scratch(path.parent) as partial:
        partial.write_bytes(content)
        publish(partial, path)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def read_json[T](path: Path, kind: type[T]) -> T | None:
    """The file's content as `kind`, or None if there is no such file."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A fresh name in `folder`. Whatever still has that name afterwards is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".partial-{secrets.token_hex(6)}"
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
    if path.is_dir():
        remove(path)
    partial.replace(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
