"""What a run would find, from headers alone, and a draft manifest to fill in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from ..storage.entries import Given
from ..storage.manifest import OPTIONAL, REQUIRED
from ..storage.recording import Header
from ..storage.sources import Source
from ..storage.study_folder import Study
from ..storage.tables import table_bytes
from ..vessel.calibration import Calibration
from ..vessel.errors import PullbackError, UsageError
from .intake import Intake, gather
from .stages import scale_fault
from .standing import Standing, settle


@dataclass(frozen=True)
class Checked:
    path: Path
    frames: int | None
    standing: Standing
    problems: list[str]


@dataclass(frozen=True)
class Check:
    pullbacks: list[Checked]
    skipped: dict[Path, str]
    draft: Path


def check(
    inputs: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    pixel_mm: float | None = None,
    fps: float | None = None,
    speed_mm_s: float | None = None,
    gated: bool = False,
) -> Check:
    """The draft holds paths, so it is written beside the study and not in it. It never replaces a file."""
    study, inputs = Study(out), [inputs] if isinstance(inputs, Path | str) else inputs
    if not inputs:
        raise UsageError("Give at least one INPUT to check.")
    intake = gather(inputs, study, Calibration.given(pixel_mm, fps, speed_mm_s, gated or None))
    pullbacks = [_checked(study, intake, source) for source in intake.sources.values()]
    content = table_bytes([*REQUIRED, *OPTIONAL], (_draft_row(each, study.root.parent) for each in pullbacks))
    names = (study.root.with_name(f"{study.root.name}-manifest{f'-{k}' * (k > 1)}.csv") for k in count(1))
    draft = next(path for path in names if not path.exists() or path.read_bytes() == content)
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(content)
    return Check(pullbacks, intake.skipped, draft)


def _checked(study: Study, intake: Intake, source: Source) -> Checked:
    reading = study.reading(source.place).read()
    stored = (study[reading.pullback].given.read() if reading else None) or Given()
    flags = Calibration(**intake.flags.stated() | stored.flags.stated())
    given = Given(intake.rows.get(source.place, stored.rows), flags)
    try:
        recording = source.open()
    except Exception as error:  # Parsers fail in many ways on a damaged header.
        why = str(error) if isinstance(error, PullbackError | OSError) else "its header is damaged"
        return Checked(source.path, None, settle(given, {source.place: Header()}), [why])
    standing = settle(given, {source.place: recording.header})
    calibration, (height, width) = standing.calibration, recording.shape
    left, top, right, bottom = recording.header.scan_px or (0, 0, width, height)
    x_mm, y_mm = calibration.pixel_mm or (0, 0)
    problems = [standing.fault or scale_fault(min((right - left) * x_mm, (bottom - top) * y_mm) / 2), standing.conflict]
    if why := calibration.no_positions():
        problems.append(f"no volumes: {why}")
    if missing := [name for name in REQUIRED[1:] if not getattr(standing.labels, name)]:
        problems.append(f"never paired: no {', '.join(missing)}")
    return Checked(source.path, recording.count, standing, list(filter(None, problems)))


def _draft_row(checked: Checked, folder: Path) -> dict[str, Any]:
    """What a header states is left blank, so that the draft overrides nothing."""
    standing, path = checked.standing, os.path.relpath(checked.path, folder)
    stated = {
        name: value for name, value in standing.calibration.stated().items() if standing.origins[name] != "header"
    }
    values = {name: str(value[0] if name == "pixel_mm" else value).lower() for name, value in stated.items()}
    return vars(standing.labels) | values | {"path": path, "exclude": standing.excluded}
