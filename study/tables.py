"""The cohort's tables. columns.toml names and defines their columns."""

import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from .cases import Case
from .serial import Serial
from .standing import calibration_from

type Row = dict[str, Any]


@cache
def columns() -> dict[str, dict[str, str]]:
    """For each table, the meaning of each column."""
    return tomllib.loads(Path(__file__).with_name("columns.toml").read_text(encoding="utf-8"))


def tables_of(cases: list[Case], serials: list[Serial], lock: str) -> dict[str, Iterator[Row]]:
    """The rows of each table. `lock` says how the study was locked, and goes on every row."""
    lengths_mm = [serial.change.matched_length_mm for serial in serials if serial.change]
    usual_mm = median(lengths_mm) if lengths_mm else 0
    tables = {
        "pullbacks": map(pullback_row, cases),
        "frames": (row for case in cases for row in _frame_rows(case)),
        "lesions": (row for case in cases for row in _lesion_rows(case)),
        "serial": (serial_row(serial, usual_mm) for serial in serials),
    }
    return {name: (row | {"lock": lock} for row in rows) for name, rows in tables.items()}


def pullback_row(case: Case) -> Row:
    standing, calibration, plan = case.standing, case.standing.calibration, case.plan
    x_mm, y_mm = calibration.pixel_mm or (None, None)
    row = vars(standing.labels) | {
        "pullback": case.id,
        "status": case.status,
        "reason": case.reason,
        "console": standing.console,
        "pixel_mm": x_mm,
        "pixel_y_mm": y_mm,
        "fps": calibration.fps,
        "speed_mm_s": calibration.speed_mm_s,
        "calibration_from": calibration_from(standing.origins),
        "frames": plan and plan.ingested.count,
        "approved_by": case.approved_by,
    }
    if not (measured := case.measured):
        return row
    assert plan and plan.gated
    return (
        row
        | (vars(measured.volumes) if measured.volumes else {})
        | {
            "gated_by": plan.gated.by,
            "heart_rate_bpm": measured.heart_rate_bpm,
            "beats": len(plan.gated.beats) or None,
            "beats_left_out": sum(f.gated and not f.included for f in measured.frames) if plan.gated.beats else None,
            "mla_mm2": measured.mla_mm2,
            "mla_frame": measured.mla_frame,
            "model": f"{plan.settings.model} {plan.settings.fingerprint}",
            "reader": case.read and case.read.reader,
        }
    )


def _frame_rows(case: Case) -> Iterator[Row]:
    for frame in case.measured.frames if case.measured else ():
        yield vars(frame) | vars(frame.measures) | {"pullback": case.id, "flags": ";".join(frame.flags)}


def _lesion_rows(case: Case) -> Iterator[Row]:
    for lesion in case.measured.volumes.lesions if case.measured and case.measured.volumes else ():
        yield vars(lesion) | {"pullback": case.id}


def serial_row(serial: Serial, usual_mm: float) -> Row:
    pair, change = serial.pair, serial.change
    row = vars(pair.labels) | {
        "baseline_pullback": pair.baseline and pair.baseline.id,
        "followup_pullback": pair.later and pair.later.id,
        "match_confidence": serial.matched and serial.matched.match.confidence,
        "confirmed_by": serial.confirmed_by,
        "flags": ";".join(serial.flags),
        "reason": serial.reason,
    }
    if not change:
        return row
    scale = usual_mm / change.matched_length_mm
    normalised = {
        "normalised_tav_baseline_mm3": change.tav_baseline_mm3 * scale,
        "normalised_tav_change_mm3": change.tav_change_mm3 * scale,
    }
    return row | vars(change) | normalised
