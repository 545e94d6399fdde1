"""A model's accuracy, and how steady its numbers are.

    python benchmarks/accuracy.py [hard_set] [reader] [invariance] [self_match] [fine_tuning] [--model MODEL]

`reader`, `invariance` and `self_match` need the real pullbacks in IVUSFLOW_TEST_DATA.
"""

import argparse
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from common import LAD, lad_files, real_data, table, write_manifest
from scipy.stats import spearmanr

from ivusflow import flows, study
from ivusflow.models.card import Scores
from ivusflow.models.encoders import turned
from ivusflow.models.examples import Example, example_of
from ivusflow.models.hard_set import KINDS, hard_examples
from ivusflow.models.scoring import predict, score
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.storage.contours.holorama import holorama_bytes
from ivusflow.storage.dicom_writer import encode_jpeg, write_pullback
from ivusflow.storage.entries import Tracing
from ivusflow.study.demo import write_simulated
from ivusflow.study.model_store import find_model
from ivusflow.vessel.agreement import compare_contours


def show(name: str, scores: Scores) -> None:
    print(f"{name:24}Jaccard {scores['lumen_jaccard']:.3f} / {scores['eem_jaccard']:.3f},", end=" ")
    print(f"area bias {scores['lumen_area_bias_mm2']:+.2f} / {scores['eem_area_bias_mm2']:+.2f} mm²", flush=True)


def hard_set(model: Path, _work: Path) -> None:
    everything = []
    for kind in KINDS:
        show(kind, score(found := list(predict(model, hard_examples(kind)))))
        everything += found
    show(f"all {len(everything)}", score(everything))
    doubts, errors = [found.spread_mm.mean() for _, found in everything], []
    for example, found in everything:
        pairs = zip(found.contours_mm, (example.lumen_mm, example.eem_mm), strict=True)
        errors.append(np.mean([compare_contours(*pair).mean_distance_mm for pair in pairs]))
    print(f"uncertainty has a rank correlation of {spearmanr(doubts, errors)[0]:.2f} with a frame's mean distance")


def reader(model: Path, work: Path) -> None:
    visits = [_data() / "serial-20mhz" / name for name in ("baseline", "follow-up")]
    flows.run(visits, work, model=model, pixel_mm=0.02, gated=True, fps=1.31, speed_mm_s=0.5)
    pullbacks, own = [row["pullback"] for row in table(work, "sources")], table(work, "frames")
    for pullback, folder in zip(pullbacks, visits, strict=True):
        study.import_contours(work, pullback, next(folder.glob("*.xml")), "author")
    lumen, eem = study.evaluate(work, "author").rows[:2]
    show("serial-20mhz", {f"{row['border']}_{name}": value for row in (lumen, eem) for name, value in row.items()})
    for pullback, folder in zip(pullbacks, visits, strict=True):
        pavs = (_pav(row for row in rows if row["pullback"] == pullback) for rows in (own, table(work, "frames")))
        print("{}: PAV over all frames {:.2f}, the reader's {:.2f}".format(folder.name, *pavs))


def invariance(model: Path, work: Path) -> None:
    def pav(name: str, frames: Iterable[np.ndarray], fps: float = LAD["fps"], *, gated: bool = False) -> float:
        write_pullback(work / "in.dcm", (encode_jpeg(frame, 95) for frame in frames), **LAD | {"fps": fps})
        manifest = work / "in.csv"
        manifest.write_text(f"path,subject,visit,vessel,gated\nin.dcm,,,,{gated}\n", encoding="utf-8")
        flows.run(manifest, work / name, model=model)
        return float(table(work / name, "pullbacks")[0]["pav_pct"])

    frames = _lad()
    print(f"lad-nirs has a PAV of {(plain := pav('plain', frames)):.2f}, which these move by")
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        **{f"a turn of {angle}°": lambda frame, angle=angle: _turned(frame, angle) for angle in (37, 90, 203)},
        "a mirror": np.fliplr,
        **{f"gamma {gamma}": lambda frame, gamma=gamma: _regraded(frame, gamma) for gamma in (0.85, 1.15)},
    }
    for name, change in changes.items():
        print(f"  {name:24}{pav(name, map(change, frames)) - plain:+.2f}", flush=True)
    beats = [int(row["frame"]) - 1 for row in table(work / "plain", "frames")]
    kept_fps = LAD["fps"] / np.diff(beats).mean()
    print(f"  {'only its gated frames':24}{pav('gated', frames[beats], kept_fps, gated=True) - plain:+.2f}")


def self_match(model: Path, work: Path) -> None:
    """`lad-nirs` against copies that are cut, turned and regraded.

    The second keeps another frame of each beat. The last two are as from a catheter that turns unevenly.
    """
    frames, frame_mm = _lad(), LAD["speed_mm_s"] / LAD["fps"]
    write_pullback(work / "whole.dcm", map(encode_jpeg, frames), **LAD)
    copies = {
        "week 1": (200, 1, 70, 1.15, 0),
        "week 2": (331, 2, 215, 0.87, 0),
        "week 3": (200, 1, 70, 1.15, 25),
        "week 4": (200, 1, 70, 1.15, -25),
    }
    for visit, (first, step, angle, gamma, uneven_deg) in copies.items():
        shown = (_turned(_distorted(f, uneven_deg) if uneven_deg else f, angle) for f in frames[first:1500:step])
        jpegs = (encode_jpeg(_regraded(frame, gamma)) for frame in shown)
        write_pullback(work / f"{visit}.dcm", jpegs, **LAD | {"fps": LAD["fps"] / step})
    rows = [(work / "whole.dcm", "A", "baseline"), *((work / f"{visit}.dcm", "A", visit) for visit in copies)]
    flows.run(write_manifest(work / "manifest.csv", rows), work / "study", model=model)
    for row in table(work / "study", "serial"):
        first, step, *_, uneven_deg = copies[row["visit"]]
        offset_mm, change, corrected, confidence = (
            float(row[name]) for name in ("offset_mm", "pav_change", "distortion_pav_change", "match_confidence")
        )
        print(f"one frame in {step}, {uneven_deg}° of distortion: confidence {confidence:.2f},", end=" ")
        print(f"offset off by {offset_mm - first * frame_mm:+.2f} mm,", end=" ")
        print(f"PAV change {change:+.2f} ({change - corrected:+.2f} uncorrected)")


def fine_tuning(model: Path, work: Path) -> None:
    """Five minutes on a dozen frames from a console coarser, noisier and flatter than any in training."""
    drawn = Console.random(np.random.default_rng(1), size_px=320, frequency=0.0)
    console = replace(drawn, pulse_mm=0.08, beam_rad=0.1, gamma=0.45, noise_floor=0.3, range_db=24)

    def others() -> Iterator[Example]:
        rng = np.random.default_rng(2)
        return (example_of(Pullback(rng, Artery(rng, 1), console, Protocol(5))) for _ in range(100))

    for subject in range(3):
        rng = np.random.default_rng([3, subject])
        pullback = Pullback(rng, Artery(rng, 15), console, Protocol(150, 12, 1.0))
        write_simulated(source := work / f"{subject}.dcm", pullback)
        flows.run(source, work / "study", model=model)
        truth = list(pullback)
        tracings = {k: Tracing(truth[k].lumen_px.tolist(), truth[k].eem_px.tolist()) for k in (5, 50, 95, 140)}
        (work / "traced.json").write_bytes(holorama_bytes(tracings, (), len(truth)))
        (name,) = (row["pullback"] for row in table(work / "study", "sources") if row["path"] == str(source))
        study.import_contours(work / "study", name, work / "traced.json", "simulator")
    flows.train(work / "study", work / "tuned", start_from=model, minutes=5)
    hard = [example for kind in KINDS for example in hard_examples(kind)]
    for when, each in (("before", model), ("after", work / "tuned")):
        show(f"other subjects, {when}", score(predict(each, others())))
        show(f"hard set, {when}", score(predict(each, hard)))


def _data() -> Path:
    if not (data := real_data()):
        raise SystemExit("IVUSFLOW_TEST_DATA does not name the folder of real pullbacks.")
    return data


def _lad() -> np.ndarray:
    return np.stack([cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in lad_files(_data())])


def _turned(frame: np.ndarray, angle_deg: float) -> np.ndarray:
    return turned(frame, np.full(2, (len(frame) - 1) / 2), angle_deg)


def _distorted(frame: np.ndarray, peak_to_peak_deg: float) -> np.ndarray:
    middle = (len(frame) - 1) / 2
    axis = np.arange(len(frame), dtype=np.float32) - middle
    radius, angle = cv2.cartToPolar(*np.meshgrid(axis, axis))
    x, y = cv2.polarToCart(radius, angle + math.radians(peak_to_peak_deg) / 2 * np.sin(angle + 2))
    return cv2.remap(frame, x + middle, y + middle, cv2.INTER_LINEAR)


def _regraded(frame: np.ndarray, gamma: float) -> np.ndarray:
    return cv2.LUT(frame, np.round(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def _pav(rows: Iterable[dict[str, str]]) -> float:
    lumen, eem = np.sum([(float(row["lumen_mm2"]), float(row["eem_mm2"])) for row in rows], axis=0)
    return 100 - 100 * lumen / eem


if __name__ == "__main__":
    parts = {each.__name__: each for each in (hard_set, reader, invariance, self_match, fine_tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--model", default="starter")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](find_model(arguments.model), Path(folder).resolve())
