"""Inputs and stopwatches that the benchmarks share."""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.storage.dicom_writer import encode_jpeg, write_pullback

COMMAND = [sys.executable, "-P", "-m", "ivusflow.app"]
LAD = {"pixel_mm": 0.0227, "fps": 16, "speed_mm_s": 0.5}
_CLIP_S = 16


def real_data() -> Path | None:
    """The folder of real pullbacks, which docs/figures.md describes."""
    folder = os.environ.get("IVUSFLOW_TEST_DATA")
    return Path(folder).resolve() if folder else None


def lad_files(data: Path) -> list[Path]:
    return sorted((data / "lad-nirs").glob("*.jpg"))


@cache
def _clip(size_px: int, fps: int, visit: int) -> tuple[list[bytes], float]:
    """A whole number of beats, as colour JPEG, and their pixel size."""
    console = Console.random(np.random.default_rng(8), size_px=size_px, frequency=0.6)
    artery, rng = Artery(np.random.default_rng(8), 20, lesions=0.3), np.random.default_rng([8, visit])
    protocol = Protocol(_CLIP_S * fps, fps, 1.0, heart_rate_bpm=75, irregularity=0)
    frames = (cv2.cvtColor(frame.image, cv2.COLOR_GRAY2BGR) for frame in Pullback(rng, artery, console, protocol))
    return [encode_jpeg(frame) for frame in frames], console.pixel_mm


def simulated_file(path: Path, count: int, size_px: int, *, fps: int = 30, first: int = 0, visit: int = 0) -> Path:
    """A colour JPEG DICOM file, unless it is there. To save simulating it all, a short clip repeats."""
    if not path.exists():
        jpegs, pixel_mm = _clip(size_px, fps, visit)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pullback(path, islice(cycle(jpegs), first, first + count), pixel_mm=pixel_mm, fps=fps, speed_mm_s=1.0)
    return path


def write_manifest(path: Path, rows: Iterable[tuple[Path, str, str]]) -> Path:
    """Each row is a path, a subject and a visit."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "subject", "visit", "vessel"), *((*row, "LAD") for row in rows)])
    return path


def table(study: Path, name: str) -> list[dict[str, str]]:
    with (study / ("" if name == "sources" else "results") / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def command(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)


def peak_gb(*arguments: object) -> float:
    """The most resident memory that a command and all its children hold at once. Shared pages count for each."""
    process, peak = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        family = [process, *process.children(recursive=True)]
        peak = max(peak, sum(map(_resident, family)))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"The command ended with status {process.returncode}.")
    return peak / 1e9


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
