"""What each step leaves in a study. Frames count from 0. A `key` is a digest of all that the step depended on."""

from dataclasses import dataclass, field
from typing import Literal

from .recording import Header

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    model: str
    fingerprint: str
    frames: Literal["ed", "all"]
    method: int
    generation: int = 1  # rises with each --redo
    format: int = FORMAT


@dataclass(frozen=True)
class Reading:
    """What a source held when it was last read: a pullback, or a fault."""

    version: str  # empty if the fault may pass, so that the next run tries again
    pullback: str
    sha256: str = ""
    header: Header = field(default_factory=Header)
    fault: str = ""


@dataclass(frozen=True)
class Ingested:
    count: int
    shape: tuple[int, int]
    catheter_px: tuple[float, float]
    reach_px: tuple[float, float]  # how far from the catheter the scan shows tissue, in x and in y


@dataclass(frozen=True)
class Gated:
    key: str
    beats: list[int]
    by: Literal["ecg", "image", "source", ""]
    reason: str = ""  # why there are no beats
    moving: tuple[int, int] | None = None  # the first and last frame, if the pictures show the catheter standing


@dataclass(frozen=True)
class Stored:
    """Borders of some frames, in a file of arrays beside the record."""

    key: str
    frames: list[int]
    sha256: str


@dataclass(frozen=True)
class Runs:
    """The pullbacks that the study held after the last run, and those of them that the run added."""

    known: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
