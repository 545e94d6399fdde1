"""A study's contours and tables, in the forms that other tools read. Files are named by pullback id alone."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
lazy from pydicom import Dataset

from ..storage.arrays import DamagedFrames, open_frames
from ..storage.contours.echoplaque import echoplaque_bytes
from ..storage.dicom_writer import pullback_header, write_frames
from ..storage.entries import Tracing
from ..storage.files import publish, scratch
from ..storage.study_folder import Study
from ..vessel.calibration import Calibration
from ..vessel.contours import label_mask
from ..vessel.errors import UsageError
from .analysis import MODEL, Frame, analyse
from .cases import cases_of
from .publishing import lock_note
from .serial import serials_of
from .stages import Plan
from .tables import columns, tables_of
lazy from ..storage.contours.dicom_sr import write_report
lazy from ..storage.contours.holorama import holorama_bytes
lazy from ..storage.contours.masks import write_nifti
lazy from ..storage.workbook import write_workbook

Format = Literal["png", "nifti", "echoplaque", "holorama", "dicom-sr", "xlsx"]


@dataclass(frozen=True)
class Exported:
    pullbacks: list[str]
    failed: dict[str, str]  # those that are not excluded and could not be exported, with why


def export(study: Path | str, format: Format, out: Path | str) -> Exported:
    """Write the read of record of every pullback that has results and is not excluded."""
    opened, folder = Study.open(study), Path(out)
    if format != "xlsx" and format not in _WRITERS:
        raise UsageError(f"The format must be one of {', '.join(_WRITERS)} and xlsx.")
    if format == "dicom-sr" and not find_spec("highdicom"):
        raise UsageError("DICOM SR needs highdicom. Install ivusflow with its extra dicom-sr.")
    folder.mkdir(parents=True, exist_ok=True)
    cases, lock = [case for case in cases_of(opened) if case.status != "excluded"], opened.lock.read()
    if lock and lock.unreviewed:
        (folder / "UNREVIEWED.txt").write_text(f"This study is {lock_note(lock)}.\n", encoding="utf-8")
    if format == "xlsx":
        with _whole(folder / "results.xlsx") as partial:
            write_workbook(partial, columns(), tables_of(cases, serials_of(opened, cases), lock_note(lock)))
        return Exported([case.id for case in cases], {})
    done, failed = [], {case.id: case.reason for case in cases if not case.measured}
    for case in (case for case in cases if case.measured):
        assert case.plan
        try:
            _WRITERS[format](case.plan, analyse(case.plan, case.read), folder / case.id)
            done.append(case.id)
        except (DamagedFrames, UsageError) as error:
            failed[case.id] = str(error)
    return Exported(done, failed)


def _png(plan: Plan, frames: list[Frame], stem: Path) -> None:
    def write(frame: Frame) -> Path:
        path = stem / f"{frame.index + 1:05}.png"
        path.write_bytes(cv2.imencode(".png", _mask(plan, frame))[1].tobytes())
        return path

    stem.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        written = set(pool.map(write, frames))
    for from_an_earlier_export in set(stem.glob("[0-9]" * 5 + ".png")) - written:
        from_an_earlier_export.unlink()


def _nifti(plan: Plan, frames: list[Frame], stem: Path) -> None:
    count, shape, traced = plan.ingested.count, plan.ingested.shape, {frame.index: frame for frame in frames}
    masks = (_mask(plan, traced[k]) if k in traced else np.zeros(shape, np.uint8) for k in range(count))
    x_mm, y_mm = plan.pixel_mm.tolist()
    for name, pictures in (("image", _images(plan)), ("seg", masks)):
        with _whole(stem.with_name(f"{stem.name}_{name}.nii.gz")) as partial:
            write_nifti(partial, pictures, (count, *shape), (x_mm, y_mm, plan.calibration.frame_mm(count)))


def _echoplaque(plan: Plan, frames: list[Frame], stem: Path) -> None:
    by_hand = {frame.index for frame in frames if frame.drawn_by != MODEL}
    content = echoplaque_bytes(_tracings(frames), by_hand, plan.ingested.count, plan.ingested.shape, plan.calibration)
    with _whole(stem.with_suffix(".xml")) as partial:
        partial.write_bytes(content)


def _holorama(plan: Plan, frames: list[Frame], stem: Path) -> None:
    _dicom(plan, stem, plan.calibration)
    gated = {frame.index for frame in frames if frame.gated}
    with _whole(stem.with_name(f"{stem.name}_contours_ho_0_1_0.json")) as partial:
        partial.write_bytes(holorama_bytes(_tracings(frames), gated, plan.ingested.count))


def _dicom_sr(plan: Plan, frames: list[Frame], stem: Path) -> None:
    # To state a speed, a strictly valid file must state when it was acquired, which a study does not keep.
    image = _dicom(plan, stem, replace(plan.calibration, speed_mm_s=None))
    left_out = {frame.index for frame in frames if not frame.included}
    with _whole(stem.with_name(f"{stem.name}_sr.dcm")) as partial:
        write_report(partial, image, _tracings(frames), left_out, plan.pixel_mm)


def _dicom(plan: Plan, stem: Path, calibration: Calibration) -> Dataset:
    header = pullback_header(stem.name, plan.ingested.count, plan.ingested.shape, calibration)
    with _whole(stem.with_suffix(".dcm")) as partial:
        write_frames(partial, header, _images(plan))
    return header


def _images(plan: Plan) -> Iterator[np.ndarray]:
    return open_frames(plan.pullback.frames).each(range(plan.ingested.count))


def _mask(plan: Plan, frame: Frame) -> np.ndarray:
    return label_mask(frame.lumen_px, frame.eem_px, plan.ingested.shape)


def _tracings(frames: list[Frame]) -> dict[int, Tracing]:
    return {frame.index: frame.tracing for frame in frames}


@contextmanager
def _whole(path: Path) -> Iterator[Path]:
    with scratch(path.parent) as partial:
        yield partial
        publish(partial, path)


_WRITERS: dict[str, Callable[[Plan, list[Frame], Path], None]] = {
    "png": _png,
    "nifti": _nifti,
    "echoplaque": _echoplaque,
    "holorama": _holorama,
    "dicom-sr": _dicom_sr,
}
