"""Matching and endpoints on simulated pairs of visits, from DICOM to table.

    python benchmarks/serial_trial.py WORK [--seed N...] [--model MODEL]

The DICOM files are kept in WORK, at 1 GB a seed, so only a seed's first run has to simulate them.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from ivusflow import flows
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.storage.study_folder import Study
from ivusflow.storage.tables import write_table
from ivusflow.study import approve, confirm_match
from ivusflow.study.cases import cases_of
from ivusflow.study.demo import write_simulated
from ivusflow.study.serial import serials_of
from ivusflow.vessel.contours import POINTS, directions
from ivusflow.vessel.distortion_fit import Section, find_warps
from ivusflow.vessel.matching import RAYS, Match, Surroundings, match_visits

COUNTS = {"pair": 40, "stretch": 6, "unrelated": 20}
FRAMES, FPS, SPEED_MM_S = 400, 12, 0.75


@dataclass(frozen=True)
class Subject:
    name: str
    baseline: Pullback
    later: Pullback

    def true_later_mm(self, baseline_mm: np.ndarray) -> np.ndarray:
        later = self.later.protocol
        return (baseline_mm + self.baseline.protocol.start_mm - later.start_mm) / (1 + later.stretch)

    def true_pav_change(self, baseline_mm: np.ndarray) -> float:
        def pav(change: float) -> float:
            cuts = [self.baseline.artery.section(z + self.baseline.protocol.start_mm, change) for z in baseline_mm]
            return 100 - 100 * sum((c.lumen_mm**2).sum() for c in cuts) / sum((c.eem_mm**2).sum() for c in cuts)

        return pav(self.later.protocol.burden_change) - pav(0)


class Outcome(NamedTuple):
    truth: Subject
    row: dict[str, str]
    match: Match | None
    held_back: bool


def subject(kind: str, number: int, seed: int) -> Subject:
    rng = np.random.default_rng([len(kind), number, seed])
    size = {"radius_mm": rng.uniform(1.6, 2.5), "burden": rng.uniform(0.3, 0.6), "lesions": 0.6}
    console, artery = Console.random(rng, size_px=256), Artery(rng, 35, **size)
    other = Artery(rng, 35, **size) if kind == "unrelated" else artery
    stretch = 0.1 * (-1) ** number if kind == "stretch" else rng.uniform(-0.1, 0.1)

    def visit(of: Artery, **changes: float) -> Pullback:
        drawn = {"heart_rate_bpm": rng.uniform(55, 90), "start_mm": rng.uniform(0, 6), "gain": rng.normal(0, 0.04)}
        return Pullback(rng, of, console, Protocol(FRAMES, FPS, SPEED_MM_S, **drawn, **changes))

    change = rng.uniform(-0.05, 0.05) * (kind == "pair")
    return Subject(f"{kind}-{number:02}", visit(artery), visit(other, stretch=stretch, burden_change=change))


def simulate(folder: Path, seed: int) -> dict[str, Subject]:
    subjects, rows = [subject(kind, k, seed) for kind, count in COUNTS.items() for k in range(count)], []
    folder.mkdir(parents=True, exist_ok=True)
    for each in subjects:
        for visit, pullback in (("baseline", each.baseline), ("follow-up", each.later)):
            if not (path := folder / f"{each.name}-{visit}.dcm").exists():
                write_simulated(path, pullback)
            rows.append({"path": path.name, "subject": each.name, "visit": visit, "vessel": "LAD"})
    write_table(folder / "manifest.csv", list(rows[0]), rows)
    return {each.name: each for each in subjects}


def outcomes(root: Path, subjects: dict[str, Subject]) -> Iterator[Outcome]:
    """A true pair that is held back for a reader is passed as drawn, so that holding back cannot flatter its error."""
    study = Study(root)
    held = {each.pair.labels.subject for each in serials_of(study, cases_of(study)) if each.held_back}
    for row in common.table(root, "serial"):
        if row["subject"] in held and not row["subject"].startswith("unrelated"):
            approve(root, [row["baseline_pullback"], row["followup_pullback"]], "benchmark")
            confirm_match(root, row["followup_pullback"], "benchmark")
    table = {row["subject"]: row for row in common.table(root, "serial")}
    for serial in serials_of(study, cases_of(study)):
        name = serial.pair.labels.subject
        yield Outcome(subjects[name], table[name], serial.matched and serial.matched.match, name in held)


def report(found: list[Outcome]) -> None:
    pairs, stretched, unrelated = ([each for each in found if each.truth.name.startswith(kind)] for kind in COUNTS)
    ended, errors_mm, changes = [each for each in pairs if each.row["pav_change"]], [], []
    for truth, row, match, _ in ended:
        at_mm = np.array(match.baseline_mm)
        errors_mm.append(np.median(np.abs(match.later_mm - truth.true_later_mm(at_mm))))
        changes.append((truth.true_pav_change(at_mm), float(row["pav_change"]), float(row["distortion_pav_change"])))
    true, measured, corrections = np.array(changes).T
    errors = measured - true
    stretched = [each for each in stretched if each.row["tav_change_mm3"]]
    growth = np.array([100 * float(row["tav_change_mm3"]) / float(row["tav_baseline_mm3"]) for _, row, *_ in stretched])
    signs = [np.sign(each.truth.later.protocol.stretch) for each in stretched]
    print(f"{len(true)} of {len(pairs)} pairs have an endpoint; median matching error {np.median(errors_mm):.2f} mm")
    print(f"PAV change: bias {errors.mean():+.2f}, SD {errors.std(ddof=1):.3f} points,", end=" ")
    print(f"worst {np.abs(errors).max():.1f}, slope {np.polyfit(true, measured, 1)[0]:.2f}")
    print(f"{np.count_nonzero(corrections)} pairs are corrected for distortion;", end=" ")
    print(f"without that the SD is {np.std(errors - corrections, ddof=1):.2f}")
    flagged = np.array(["uncertain_borders" in each.row["flags"] for each in ended])
    held = np.array([each.held_back for each in ended])
    for name, own in (("not flagged", errors[~flagged]), ("flagged as uncertain", errors[flagged & ~held])):
        print(f"{len(own)} pairs are {name}: SD {own.std(ddof=1):.2f}, worst {np.abs(own).max(initial=0):.1f}")
    print(f"those held back for a reader are off by {errors[held].round(1).tolist()};", end=" ")
    print(f"without them the SD is {errors[~held].std(ddof=1):.2f}")
    print(f"10% stretch alone moves TAV by {np.mean(growth * signs):+.2f}% (each pair: {growth.round(1).tolist()})")
    refused = sum(not each.row["pav_change"] and not each.held_back for each in unrelated)
    print(f"{refused} of {len(unrelated)} unrelated pairs are refused by their match,", end=" ")
    print(f"and {sum(each.held_back for each in unrelated)} more are held back")


def time_matching() -> None:
    bands = np.random.default_rng(0).random((2, 300, 7, RAYS), np.float32)
    taken_s = common.seconds(match_visits, *(Surroundings(np.arange(300) * 0.45, each) for each in bands))
    frames, pixel_mm = np.random.default_rng(0).integers(0, 256, (2, 32, 500, 500), np.uint8), np.full(2, 0.02)
    eem_mm = 250 * pixel_mm + 2 * directions(POINTS)

    def fit() -> None:
        find_warps(
            *([Section.of(f, eem_mm, 250 * pixel_mm, pixel_mm, 5) for f in each] for each in frames), np.zeros(32)
        )

    print(f"once the frames are read, matching 300 beats with 300 takes {taken_s:.2f} s,", end=" ")
    print(f"and fitting their distortion {common.seconds(fit):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, nargs="+", default=range(6, 22))
    parser.add_argument("--model", default="starter")
    arguments, together = parser.parse_args(), []
    for seed in arguments.seed:
        simulated = simulate(dicom := arguments.work / f"dicom-{seed}", seed)
        with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
            flows.run(dicom / "manifest.csv", root := Path(folder) / "study", model=arguments.model)
            print(f"Seed {seed}")
            report(found := list(outcomes(root, simulated)))
        together += found
    if len(arguments.seed) > 1:
        print("All together")
        report(together)
    time_matching()
