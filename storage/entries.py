"""What people enter. It all lies in a study's `entered` folder. Frames count from 0."""

from dataclasses import dataclass, field
from typing import Literal

from ..vessel.calibration import Calibration
from .manifest import Entry

type Border = Literal["lumen", "eem"]
type Points = list[tuple[float, float]]  # a closed contour in source pixels
BORDERS: tuple[Border, Border] = ("lumen", "eem")


@dataclass(frozen=True)
class Row:
    """A manifest's row, with digests of the two paths. `source` is empty if the row named the pullback's id."""

    source: str
    manifest: str
    entry: Entry
    earlier: Entry | None = field(default=None, compare=False)  # what another manifest said before

    @property
    def whole(self) -> Entry:
        """A manifest that only corrects a label undoes no calibration or exclusion."""
        return self.entry.over(self.earlier) if self.earlier else self.entry


@dataclass(frozen=True)
class Given:
    """The manifest rows and the calibration flags that were given for a pullback."""

    rows: list[Row] = field(default_factory=list)
    flags: Calibration = field(default_factory=Calibration)


@dataclass(frozen=True)
class Tracing:
    """A reader's contours of one frame, and what they marked in it."""

    lumen: Points | None = None
    eem: Points | None = None
    marks: list[Literal["calcium", "side_branch"]] = field(default_factory=list)
    imported: bool = False
    carried: list[Border] = field(default_factory=list)  # taken unchanged from the gated frame that this replaced

    @property
    def drawn(self) -> list[Border]:
        """The borders that the reader drew or imported for this very frame."""
        return [border for border in BORDERS if getattr(self, border) and border not in self.carried]


@dataclass(frozen=True)
class Range:
    first: int
    last: int
    included: bool


@dataclass(frozen=True)
class Read:
    """One reader's work on one pullback."""

    reader: str
    tracings: dict[int, Tracing] = field(default_factory=dict)
    ranges: list[Range] = field(default_factory=list)  # left out or restored; a later one wins
    segment: tuple[int, int] | None = None  # the first and last frame to analyse
    moved: dict[int, int] = field(default_factory=dict)  # from the gated frame that was found to the reader's
    approved: str = ""  # a digest of what the reader saw when approving


@dataclass(frozen=True)
class PairEntry:
    """What readers decided about two visits."""

    baseline_is_a: bool
    landmarks: list[tuple[int, int]] = field(default_factory=list)  # a baseline frame and a later one
    confirmed_by: str = ""
    confirmed: str = ""  # a digest of the match that was confirmed


@dataclass(frozen=True)
class Lock:
    digest: str
    by: str
    at: str
    unreviewed: list[str]  # what was still unapproved or unconfirmed
    files: dict[str, str]  # the SHA-256 of each file, by its path in the study


@dataclass(frozen=True)
class Split:
    """The subjects that some model was trained on, and those that none ever may be."""

    trained: list[str] = field(default_factory=list)
    held_out: list[str] = field(default_factory=list)
