"""What many tests share."""

import csv
import json
import os
import subprocess
import sys
import time
import urllib.request
from functools import cache
from pathlib import Path

import numpy as np

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.storage.dicom_writer import pullback_header, write_frames
from ivusflow.vessel.calibration import Calibration

THOROUGH = bool(os.environ.get("IVUSFLOW_TEST_THOROUGH"))
COMMAND = [sys.executable, "-P", "-m", "ivusflow.app"]
CONSOLE = Console.random(np.random.default_rng(3), size_px=256, frequency=0.5)
FPS, SPEED_MM_S, LATER_START_MM, LATER_CHANGE = 12, 1.0, 2.0, 0.04
CALIBRATION = Calibration.given(CONSOLE.pixel_mm, FPS, SPEED_MM_S, None)
FLAGS = {"pixel_mm": CONSOLE.pixel_mm, "fps": FPS, "speed_mm_s": SPEED_MM_S}
TABLES = ("pullbacks", "frames", "lesions", "serial")


@cache
def visit(later=False):
    """A simulated pullback and its frames. The later visit starts further on, and has more plaque."""
    artery = Artery(np.random.default_rng([3, 0]), 25, radius_mm=2.1, burden=0.45, lesions=0)
    protocol = Protocol(
        216, FPS, SPEED_MM_S, 70 + 6 * later, start_mm=LATER_START_MM * later, burden_change=LATER_CHANGE * later
    )
    pullback = Pullback(np.random.default_rng([5, later]), artery, CONSOLE, protocol)
    return pullback, list(pullback)


def images(later=False, first=0, count=None):
    return np.stack([frame.image for frame in visit(later)[1]][first:][:count])


def save_dicom(path, frames, calibration=CALIBRATION, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = pullback_header("test", len(frames), frames.shape[1:], calibration)
    for name, value in tags.items():
        setattr(header, name, value)
    write_frames(path, header, frames)
    return path


def save_visit(path, later):
    return save_dicom(path, images(later))


def save_short(path, first=0, **tags):
    """Five beats. Each `first` gives another pullback."""
    return save_dicom(path, images(first=first, count=56), **tags)


def write_rows(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def table(study, name="pullbacks"):
    path = Path(study) / ("sources.csv" if name == "sources" else f"results/{name}.csv")
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def all_tables(study):
    return {name: (Path(study) / "results" / f"{name}.csv").read_text(encoding="utf-8") for name in TABLES}


def id_of(study, name):
    return next(row["pullback"] for row in reversed(table(study, "sources")) if Path(row["path"]).name == name)


def row_of(study, name):
    return next(row for row in table(study) if row["pullback"] == id_of(study, name))


def frames_of(study, name):
    return [row for row in table(study, "frames") if row["pullback"] == id_of(study, name)]


def ellipse(a, b=None, centre=(127.5, 127.5), points=128, turn=0.0):
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    around = (a * np.cos(angle) + 1j * (b or a) * np.sin(angle)) * np.exp(1j * turn)
    return np.stack([around.real, around.imag], -1) + centre


def write_contours(path, contours):
    """HolOrama's JSON, from a lumen and an EEM for each frame number."""
    frames = {
        str(number - 1): {
            name: {"contours": [c[::4].T.tolist()]} for name, c in zip(("lumen", "eem"), pair, strict=False)
        }
        for number, pair in contours.items()
    }
    path.write_text(json.dumps(frames))
    return path


def true_contours(numbers, later=False, first=0):
    frames = visit(later)[1][first:]
    return {int(k): (frames[int(k) - 1].lumen_px, frames[int(k) - 1].eem_px) for k in numbers}


def cli(*arguments, code=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except OSError:
        return False
    return True


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != "."}


def flip(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    path.write_bytes(content)
