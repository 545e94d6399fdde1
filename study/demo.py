"""A small simulated trial, written as the DICOM files that sites would send."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..models.simulator.anatomy import Artery
from ..models.simulator.console import Console
from ..models.simulator.pullback import Protocol, Pullback
from ..storage.dicom_writer import encode_jpeg, write_pullback
from ..storage.tables import write_table

EFFECT = {"placebo": 1.0, "drug": -2.0}  # the true change in PAV, in points
_SUBJECTS, _SEED = 6, 3
_PROTOCOL = Protocol(frames=200, fps=12, speed_mm_s=1.0)


def simulate_trial(folder: Path, progress: Callable[[float], None] = lambda _: None) -> Path:
    """Write the pullbacks, `arms.csv` and the manifest, unless they are there, and give the manifest's path."""
    if (manifest := folder / "manifest.csv").exists():
        return manifest
    folder.mkdir(parents=True, exist_ok=True)
    console = Console.random(np.random.default_rng(_SEED), size_px=320, frequency=0.5)
    arms = {f"S{k + 1:02}": list(EFFECT)[k % 2] for k in range(_SUBJECTS)}
    rows = [
        {"path": f"{subject}-{k}.dcm", "subject": subject, "visit": visit, "vessel": "LAD"}
        for subject in arms
        for k, visit in enumerate(("baseline", "week 78"), 1)
    ]

    def record(number: int) -> None:
        row, (subject, later) = rows[number], divmod(number, 2)
        rng = np.random.default_rng([_SEED, subject, later, 1])
        artery = Artery(np.random.default_rng([_SEED, subject]), 25, radius_mm=2.1, burden=0.45, lesions=0.4)
        change = later * EFFECT[arms[row["subject"]]] / 100
        visit = replace(
            _PROTOCOL, heart_rate_bpm=rng.uniform(60, 85), start_mm=rng.uniform(0, 2.5), burden_change=change
        )
        write_simulated(folder / row["path"], Pullback(rng, artery, console, visit))

    with ThreadPoolExecutor(2) as pool:
        for done, _ in enumerate(pool.map(record, range(len(rows))), 1):
            progress(done / len(rows))
    write_table(folder / "arms.csv", ["subject", "arm"], ({"subject": s, "arm": arm} for s, arm in arms.items()))
    write_table(manifest, list(rows[0]), rows)
    return manifest


def write_simulated(path: Path, pullback: Pullback) -> None:
    """A simulated pullback as a JPEG DICOM file, with a frame counter burned in as consoles do."""

    def jpegs() -> Iterator[bytes]:
        for number, frame in enumerate(pullback, 1):
            yield encode_jpeg(cv2.putText(frame.image, str(number), (3, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,)))

    protocol = pullback.protocol
    write_pullback(path, jpegs(), pixel_mm=pullback.console.pixel_mm, fps=protocol.fps, speed_mm_s=protocol.speed_mm_s)
