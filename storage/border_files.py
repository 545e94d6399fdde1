"""Arrays that belong to a stage's record. The file is named by its content, so the record decides which counts."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .files import DamagedRecord, Record, file_sha256, write_bytes
from .records import Stored


def arrays_path(record: Record[Stored], stored: Stored) -> Path:
    return record.path.with_name(f"{record.path.stem}-{stored.sha256[:12]}.npz")


def save_arrays(record: Record[Stored], key: str, frames: list[int], arrays: Mapping[str, np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    stored = Stored(key, frames, hashlib.sha256(buffer.getbuffer()).hexdigest())
    write_bytes(path := arrays_path(record, stored), buffer.getvalue())
    record.write(stored)
    for old in set(path.parent.glob(f"{record.path.stem}-*.npz")) - {path}:
        old.unlink()


def arrays_intact(record: Record[Stored]) -> bool:
    """Whether the record's file is as it was written. True if there is no record."""
    stored = record.read()
    return not stored or ((path := arrays_path(record, stored)).exists() and file_sha256(path) == stored.sha256)


def load_arrays(record: Record[Stored]) -> tuple[list[int], dict[str, np.ndarray]]:
    stored = record.get()
    path = arrays_path(record, stored)
    content = path.read_bytes() if path.exists() else b""
    if hashlib.sha256(content).hexdigest() != stored.sha256:
        raise DamagedRecord(path)
    return stored.frames, dict(np.load(io.BytesIO(content)))
