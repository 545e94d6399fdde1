"""Running a cohort, from its inputs to its tables."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

lazy from distributed.deploy.cluster import Cluster

from ..vessel.errors import UsageError
from .server import prefect_server, start_server
lazy from ..models.devices import choose_device
lazy from ..storage.study_folder import Study
lazy from ..study.demo import simulate_trial
lazy from ..study.intake import gather
lazy from ..study.overview import Status
lazy from ..study.setup import check_place, prepare
lazy from ..tasks.progress import Stopped
lazy from ..tasks.run import Progress, Run, current
lazy from ..vessel.calibration import Calibration
lazy from .cluster import on_cluster
lazy from .cohort import run_cohort


@dataclass(frozen=True)
class Outcome:
    status: Status  # of the whole study
    failed: list[str]  # this run's pullbacks that failed and are not excluded
    skipped: dict[str, int]  # how many files, for each reason
    notices: list[str]


def run(
    inputs: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    pixel_mm: float | None = None,
    fps: float | None = None,
    speed_mm_s: float | None = None,
    gated: bool = False,
    frames: Literal["ed", "all"] | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    dask: str | Cluster | None = None,
    redo: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Take the inputs into the study `out`, and bring all of its results up to date."""
    study, inputs = Study(out), [inputs] if isinstance(inputs, Path | str) else inputs
    check_place(study)
    if not inputs and not study.settings.path.exists():
        raise UsageError("Give at least one INPUT to start a study.")
    if not study.settings.path.exists():
        start_server()
    if device not in ("auto", "cpu") and not dask:
        choose_device(device)
    intake = gather(inputs, study, Calibration.given(pixel_mm, fps, speed_mm_s, gated or None))
    this = Run(study, intake, device, redo, at_once=min(max(os.process_cpu_count() or 2, 2), 6))
    if progress:
        this.progress = progress
    study.root.mkdir(parents=True, exist_ok=True)
    with on_cluster(this, dask), study.running(), current.set(this):
        prepare(study, model, frames, redo=redo)
        this.find_work()
        if this.items:
            _work(this)
        else:
            this.aggregate()
    assert this.status
    skipped = list(intake.skipped.values())
    return Outcome(this.status, this.failed, {why: skipped.count(why) for why in sorted(set(skipped))}, this.notices())


def demo(out: Path | str = "ivusflow-demo", *, progress: Progress | None = None) -> Outcome:
    """Simulate a small two-arm trial as DICOM files in the study's `demo` folder, and process it."""
    study = Study(out)
    check_place(study)
    if study.settings.path.exists() and not (study.root / "demo").exists():
        raise UsageError(f"{out} is another study. Give the demo a folder of its own.")
    start_server()
    report = (lambda share: progress("", "simulate", share)) if progress else (lambda _: None)
    return run(simulate_trial(study.root / "demo", report), out, progress=progress)


def _work(this: Run) -> None:
    """The first source is read while the server starts. Its task then finds it done, or tries again."""

    def read_ahead() -> None:
        with suppress(Exception, Stopped):
            if this.items[0] in this.intake.sources:
                this.ingest(this.items[0])

    start_server()
    ahead = threading.Thread(target=read_ahead)
    ahead.start()
    try:
        cohort = run_cohort  # Prefect, too, is imported meanwhile.
        with prefect_server():
            cohort()
    finally:
        this.stop.set()
        ahead.join()
