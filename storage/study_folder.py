"""Where everything lies in a study's folder. docs/study.md shows the tree."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..vessel.errors import UsageError
from . import history
from .entries import Given, Lock, PairEntry, Read, Split
from .files import Record, digest
from .recording import Header
from .records import FORMAT, Gated, Ingested, Reading, Runs, Settings, Stored

STUDY_FILE, DAMAGED = "study.json", ".damaged"
PULLBACK_ID = re.compile("p[0-9a-f]{12}")


class Study:
    def __init__(self, root: Path | str) -> None:
        self.root = root = Path(root).resolve()
        self.results, self.report, self.entered = root / "results", root / "report", root / "entered"
        self.sources_csv, self.history = root / "sources.csv", self.entered / "history.jsonl"
        self.settings = Record(root / STUDY_FILE, Settings)
        self.runs = Record(root / "runs.json", Runs, derived=True)
        self.lock = Record(self.entered / "lock.json", Lock)
        self.split = Record(self.entered / "training-split.json", Split)

    @classmethod
    def open(cls, root: Path | str) -> Study:
        study = cls(root)
        if not study.settings.path.is_file():
            raise UsageError(f"{root} is not a study: it has no {STUDY_FILE}.")
        if study.settings.get().format > FORMAT:
            raise UsageError("This study was made by a later release of ivusflow. Upgrade to open it.")
        return study

    @property
    def model(self) -> Path:
        return self.root / "models" / self.settings.get().fingerprint

    def reading(self, place: str) -> Record[Reading]:
        return Record(self.root / "readings" / f"{place}.json", Reading, derived=True)

    def pair(self, baseline: str, later: str) -> Record[PairEntry]:
        return Record(self.entered / "pairs" / f"{baseline}-{later}.json", PairEntry)

    def ids(self) -> list[str]:
        """Every pullback whose frames are stored, and every source that could not be read."""
        folders = sorted((self.root / "pullbacks").glob("p*"))
        return [each.name for each in folders if (each / "ingest.json").exists() or (each / "failure.json").exists()]

    def __getitem__(self, pullback: str) -> Pullback:
        return Pullback(self, pullback)

    def find(self, pullback: str) -> Pullback:
        """A pullback that a person names."""
        if not PULLBACK_ID.fullmatch(pullback) or not self[pullback].ingested.path.exists():
            raise UsageError(f"The study has no frames of a pullback {pullback}. Its ids are in sources.csv.")
        return self[pullback]

    def note(self, what: str, **details: str) -> None:
        with self.editing():
            history.append(self.history, what, **details)

    def editing(self) -> FileLock:
        """Held briefly, by whoever changes what people entered or what follows from it."""
        return FileLock(self.root / ".edit.lock", is_singleton=True)

    def publishing(self) -> FileLock:
        """Held while the tables and pages are written. Whoever needs both takes this one before `editing`."""
        return FileLock(self.root / ".publish.lock", is_singleton=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Held for the whole of a run."""
        lock = FileLock(self.root / ".run.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError("Another run is working on this study. Try again when it has ended.") from None
        try:
            yield
        finally:
            lock.release()


@dataclass(frozen=True)
class Pullback:
    study: Study
    id: str

    @property
    def folder(self) -> Path:
        return self.study.root / "pullbacks" / self.id

    @property
    def frames(self) -> Path:
        return self.folder / "frames.zarr"

    @property
    def encoded(self) -> Path:
        return self.folder / "encoded.zarr"

    @property
    def damaged(self) -> Path:
        """Exists while the frames are known to be damaged, so that the next run reads their source again."""
        return self.folder / DAMAGED

    def record[T](self, name: str, kind: type[T], *, derived: bool = True) -> Record[T]:
        return Record(self.folder / f"{name}.json", kind, derived)

    @property
    def ingested(self) -> Record[Ingested]:
        return self.record("ingest", Ingested)

    @property
    def shards(self) -> Record[dict[str, tuple[int, str]]]:
        """The size and the SHA-256 of each file of pixels."""
        return self.record("shards", dict[str, tuple[int, str]])

    def is_whole(self) -> bool:
        """Whether the frames are stored, as far as can be told without reading them."""
        if self.damaged.exists() or not self.ingested.read() or not (shards := self.shards.read()):
            return False
        frames = self.frames
        try:
            return all((frames / name).stat().st_size == size for name, (size, _) in shards.items())
        except FileNotFoundError:
            return False

    @property
    def frame_marks(self) -> Record[list[str]]:
        """A short digest of each frame as its source held it."""
        return self.record("marks", list[str])

    @property
    def headers(self) -> Record[dict[str, Header]]:
        """By each source's place."""
        return self.record("headers", dict[str, Header])

    @property
    def part_of(self) -> Record[str]:
        """The pullback of which this one turned out to be an unfinished copy."""
        return self.record("part-of", str, derived=False)

    @property
    def gated(self) -> Record[Gated]:
        return self.record("gate", Gated)

    @property
    def encoding(self) -> Record[Stored]:
        return self.record("encode", Stored)

    @property
    def views(self) -> Record[Stored]:
        return self.record("views", Stored)

    @property
    def borders(self) -> Record[Stored]:
        return self.record("borders", Stored)

    @property
    def failure(self) -> Record[str]:
        return self.record("failure", str)

    @property
    def given(self) -> Record[Given]:
        return Record(self.study.entered / "labels" / f"{self.id}.json", Given)

    @property
    def reader_of_record(self) -> Record[str]:
        return Record(self.study.entered / "reads" / self.id / "of-record.json", str)

    def read_by(self, reader: str) -> Record[Read]:
        return Record(self.study.entered / "reads" / self.id / f"read-{digest(reader.casefold())}.json", Read)

    def reads(self) -> list[Read]:
        return [Record(path, Read).get() for path in sorted((self.study.entered / "reads" / self.id).glob("read-*"))]

    def read_of_record(self) -> Read | None:
        reader = self.reader_of_record.read()
        return self.read_by(reader).read() if reader else None
