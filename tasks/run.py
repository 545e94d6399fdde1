"""One run over a study: what its tasks share. Source paths stay here, and never reach Prefect."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from ..storage.border_files import arrays_intact
from ..storage.files import remove
from ..storage.records import Reading, Runs
from ..storage.study_folder import Pullback, Study
from ..study.arrivals import known_reading, record_arrival, tidy_sources
from ..study.intake import Intake
from ..study.labelling import enter
from ..study.overview import Status, status_of
from ..study.publishing import publish
from ..study.stages import Plan
from ..vessel.errors import PullbackError
from .analysis import run_stage
from .faults import without_paths
from .ingest import read_source
from .isolation import isolated
from .progress import Stopped, listener

type Progress = Callable[[str, str, float], None]  # an item, its stage, and the share of that stage done

current: ContextVar[Run] = ContextVar("run")


def _here(function: Callable[..., Any], *arguments: object) -> Any:
    return function(*arguments)


@dataclass
class Run:
    """An *item* is the place of a source that must be read, or the id of a pullback that must be analysed."""

    study: Study
    intake: Intake
    device: str = "auto"
    redo: bool = False
    progress: Progress = lambda *_: None
    execute: Callable[..., Any] = _here
    at_once: int = 2
    stop: threading.Event = field(default_factory=threading.Event)
    items: list[str] = field(default_factory=list)
    status: Status | None = None
    failed: list[str] = field(default_factory=list)
    orchestrated: bool = True  # false once the Prefect server is lost
    readings: dict[str, Reading] = field(default_factory=dict)  # by place
    failures: dict[str, str] = field(default_factory=dict)  # by pullback, in case the disk takes no record
    ignored_flags: set[str] = field(default_factory=set)
    _locks: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def find_work(self) -> None:
        """Enter the labels of the sources that are known, and list the items that are left."""
        study, intake, unread = self.study, self.intake, []
        for place, source in intake.sources.items():
            if reading := known_reading(study, source, redo=self.redo):
                self.readings[place] = reading
                self.ignored_flags.update(enter(study[reading.pullback], intake, place, redo=self.redo))
            else:
                unread.append(place)
        for pullback in set(intake.rows) - set(intake.sources):
            enter(study[pullback], intake, pullback, redo=self.redo)
        self.items = unread + [each for each in study.ids() if needs_work(study[each])]
        self.progress("", "items", len(self.items))

    def ingest(self, place: str) -> str:
        """Read a source, once, and give its pullback's id."""
        with self._locks[place], self._stage(place, "ingest"):
            reading = self.readings.get(place)
            if not reading or self.study[reading.pullback].damaged.exists():
                reading = self.execute(isolated, read_source, self.study.root, self.intake.sources[place])
                self._arrived(place, reading)
        if reading.fault:
            raise PullbackError(reading.fault)
        return reading.pullback

    def analyse(self, item: str, stage: str, pullback: str) -> None:
        with self._stage(item, stage):
            self.execute(run_stage, stage, self.study.root, pullback, self.device)

    def aggregate(self) -> None:
        """Match the visits, and write the tables and pages."""
        study = self.study
        self.progress("", "aggregate", 0)
        tidy_sources(study, self.intake, self.readings)
        ids, known = study.ids(), set((study.runs.read() or Runs()).known)
        cases, serials = publish(study)
        study.runs.write(Runs(ids, [each for each in ids if each not in known]))
        status = status_of(study, cases, serials)
        unrecorded = {k: why for k, why in self.failures.items() if k not in status.excluded and k not in status.ok}
        self.status = replace(status, failed=unrecorded | status.failed)
        own = {*self.items, *self.failures, *self.intake.rows, *(each.pullback for each in self.readings.values())}
        self.failed = sorted(own & set(self.status.failed) if self.intake.sources else self.status.failed)

    def notices(self) -> list[str]:
        found = []
        if self.ignored_flags:
            found.append(
                f"Some pullbacks keep the {', '.join(sorted(self.ignored_flags))} that an earlier run gave them. "
                "To change it, give it in a manifest, or add --redo."
            )
        if self.intake.absent:
            found.append(f"The files of {len(self.intake.absent)} stored pullbacks were not found. Their results stay.")
        if not self.orchestrated:
            found.append("The Prefect server was lost. The run went on without its records and retries.")
        return found

    def holding(self, pullback: str) -> threading.Lock:
        """Two sources may turn out to be one pullback."""
        return self._locks[pullback]

    def source_of(self, pullback: str) -> str | None:
        return next((place for place, found in list(self.readings.items()) if found.pullback == pullback), None)

    def fail(self, item: str, pullback: str | None, why: str) -> None:
        """Record why. A fault in reading that is not the file's own is tried again by the next run."""
        failed = pullback or self.intake.sources[item].stand_in
        self.failures[failed] = why
        with suppress(OSError):
            if pullback:
                self.study[pullback].failure.write(why)
            elif item not in self.readings:
                self._arrived(item, Reading("", failed, fault=why))

    def _arrived(self, place: str, reading: Reading) -> None:
        source = self.intake.sources[place]
        self.ignored_flags.update(record_arrival(self.study, self.intake, source, reading, redo=self.redo))
        self.readings[place] = reading

    @contextmanager
    def _stage(self, item: str, name: str) -> Iterator[None]:
        def report(share: float) -> None:
            if self.stop.is_set():
                raise Stopped
            self.progress(item, name, share)

        try:
            with listener.set(report):
                report(0)
                yield
        except Exception as error:
            raise without_paths(error) from None


def needs_work(pullback: Pullback) -> bool:
    if not pullback.ingested.read():
        return False
    for record in (pullback.views, pullback.borders):
        if not arrays_intact(record):
            remove(record.path)
    plan = Plan.of(pullback)
    return plan.awaits_model or (not plan.fault and (pullback.failure.path.exists() or pullback.damaged.exists()))
