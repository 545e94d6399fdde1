"""The labelled frames of studies, as the folder of arrays that training reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..models.encoders import key_frames
from ..models.examples import Example
from ..models.labelled import save_example
from ..storage.arrays import DamagedFrames, open_frames
from ..storage.files import digest
from ..storage.study_folder import Study
from ..vessel.contours import POINTS, evenly_spaced
from ..vessel.errors import UsageError
from ..vessel.findings import Finding
from .analysis import Flag, Frame, analyse
from .cases import Case, cases_of


@dataclass(frozen=True)
class Labelled:
    case: Case
    frames: list[Frame]

    def for_scoring(self) -> Labelled:
        """A frame that was approved unchanged is some model's own work, and would flatter that model."""
        assert self.case.read
        drawn = {frame for frame, tracing in self.case.read.tracings.items() if tracing.drawn}
        return Labelled(self.case, [frame for frame in self.frames if frame.index in drawn])


def find_labels(studies: Sequence[Path | str]) -> list[Labelled]:
    """Frames of the read of record with both borders traced, and the included frames of an approved pullback."""
    found = {}
    for case in (case for study in studies for case in cases_of(Study.open(study))):
        if case.status == "excluded" or not (case.read and case.plan and case.measured):
            continue
        traced = {k for k, t in case.read.tracings.items() if len(t.drawn) == 2}
        frames = [
            frame
            for frame in analyse(case.plan, case.read)
            if (frame.index in traced and Flag.LEFT_OUT not in frame.flags) or (case.approved_by and frame.included)
        ]
        if frames:
            found.setdefault(case.id, Labelled(case, frames))
    return list(found.values())


def labels_digest(labels: list[Labelled]) -> str:
    def contours(frames: list[Frame]) -> list[object]:
        return [
            (f.index, [np.round(each, 2).tolist() for each in (f.lumen_px, f.eem_px) if each is not None])
            for f in frames
        ]

    return digest(sorted((each.case.id, digest(contours(each.frames))) for each in labels))


def examples_of(labelled: Labelled) -> Iterator[Example]:
    plan = labelled.case.plan
    assert plan
    for frame in labelled.frames:
        assert frame.lumen_px is not None and frame.eem_px is not None
        five = key_frames(frame.index, plan.ingested.count, gated=bool(plan.calibration.gated))
        try:
            images = list(open_frames(plan.pullback.frames).read(five))
        except DamagedFrames as error:
            raise UsageError(f"{labelled.case.id}: {error}.") from None
        lumen_mm, eem_mm = (evenly_spaced(each * plan.pixel_mm, 2 * POINTS) for each in (frame.lumen_px, frame.eem_px))
        yield Example(images, plan.pixel_mm, plan.catheter_mm, lumen_mm, eem_mm, traced_findings(len(eem_mm)))


def traced_findings(points: int) -> np.ndarray:
    """That a frame was traced says that it shows a vessel, and nothing of shadows, branches or stents."""
    findings = np.full((len(Finding), points), np.nan, np.float32)
    findings[[Finding.GUIDE_CATHETER.row, Finding.NO_VESSEL.row]] = 0
    return findings


def export_labels(labelled: Labelled, folder: Path) -> None:
    for frame, example in zip(labelled.frames, examples_of(labelled), strict=True):
        save_example(folder / f"{labelled.case.id}-{frame.index + 1:05}.npz", example)
