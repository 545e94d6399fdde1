"""A study's history: one sealed line an event, each of which names the line before it."""

import getpass
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from .files import seal, unseal

_LONGEST_LINE = 1 << 16


@dataclass(frozen=True)
class Event:
    at: str
    who: str
    what: str
    pullback: str = ""
    why: str = ""
    detail: dict[str, str] = field(default_factory=dict)
    after: str = ""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def user() -> str:
    """Who is running the command. A container's user may have a number and no name."""
    try:
        return getpass.getuser()
    except OSError:
        return f"user {os.getuid()}"


def append(path: Path, what: str, *, who: str = "", pullback: str = "", why: str = "", **detail: str) -> None:
    """Add an event. The caller holds the study's lock on edits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("a+b") as file:
            file.seek(max(size - _LONGEST_LINE, 0))
            last = (file.readlines() or [b""])[-1]
            if last and not last.endswith(b"\n"):
                file.write(b"\n")  # That line is damaged, and stays for `verify` to find.
            file.write(seal(Event(now(), who or user(), what, pullback, why[:4000], detail, _link(last))))
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, size)  # A full disk can leave part of a line.
        raise


def events(path: Path) -> Iterator[Event | None]:
    """Each event in order, or None for a line that is damaged or does not follow the one before."""
    last, lines = b"", path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for line in lines:
        event = unseal(line, Event)
        yield event if event and (last is None or event.after == _link(last)) else None
        last = line if event else None


def _link(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
