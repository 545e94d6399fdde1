"""The model's own contours against readers'."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np

from ..models.card import Card
from ..storage.entries import BORDERS, Border
from ..storage.study_folder import Study
from ..storage.tables import write_table
from ..vessel.agreement import Agreement, compare_contours, icc, limits_of_agreement, mean_iou, williams_index
from ..vessel.contours import area, label_mask
from ..vessel.errors import UsageError
from . import stages
from .analysis import ModelFrames
from .cases import Case, cases_of
from .charts import Chart, span_of
from .publishing import lock_note
from .reads import reader_name
from .rendering import render
from .split import subject_keys

type Row = dict[str, object]

_MEASURES = [field.name for field in fields(Agreement)]
_WILLIAMS = {"jaccard": True, "dice": True, "hausdorff_mm": False, "mean_distance_mm": False, "area_bias_mm2": False}
_WILLIAMS_NAMES = {name: f"williams_{name.removesuffix('_mm').removesuffix('_bias_mm2')}" for name in _WILLIAMS}
_COLUMNS = [
    *("reference", "group", "border", "frames", *_MEASURES, "area_low_mm2", "area_high_mm2", "area_icc", "mean_iou"),
    *(f"{name}{end}" for name in _WILLIAMS_NAMES.values() for end in ("", "_low", "_high")),
    "lock",
]


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]  # as in results/evaluation.csv
    unseen: int  # traced frames that the model has yet to segment
    page: Path


@dataclass(frozen=True)
class _Compared:
    """One border of one frame."""

    pullback: str
    frame: int
    border: Border
    reference: str
    groups: tuple[str, ...]
    model_mm: np.ndarray
    reader_mm: np.ndarray
    agreement: Agreement
    mean_iou: float | None


def evaluate(study: Path | str, references: Sequence[str] | str) -> Evaluation:
    """Only contours that a reader drew or imported count: one that they approved unchanged is the model's own."""
    opened, readers = Study.open(study), [references] if isinstance(references, str) else references
    readers = list({name.casefold(): name for name in map(reader_name, readers)}.values())
    cases = [case for case in cases_of(opened) if case.status != "excluded" and case.plan and case.plan.has_borders]
    trained = set(Card.read(opened.model).trained_subjects)
    found = [each for case in cases for each in _compare(case, readers, trained)]
    compared = [each for each in found if each]
    if absent := [name for name in readers if not any(each.reference == name for each in compared)]:
        known = sorted({read.reader for case in cases for read in case.pullback.reads() if read.tracings})
        raise UsageError(
            f"{absent[0]} has traced no frame that the model has too. Readers: {', '.join(known) or 'none'}."
        )

    rows, charts, note = [], [], lock_note(opened.lock.read())
    groups = ["all", *sorted({group for each in compared for group in each.groups})]
    groups = [g for g in groups if g != "unmarked" or {"calcium", "side_branch"} & set(groups)]
    for group in groups:
        members = [each for each in compared if group in ("all", *each.groups)]
        for reader in readers:
            own = [each for each in members if each.reference == reader]
            for border, areas_mm2 in _areas(own).items():
                head: Row = {"reference": reader, "group": group, "border": border, "frames": len(areas_mm2)}
                rows.append(head | _summary([each for each in own if each.border == border], areas_mm2))
                if group == "all" and len(areas_mm2) > 1:
                    charts.append(_bland_altman(f"{border.replace('eem', 'EEM')}, model − {reader}", areas_mm2))
        rows += [{"reference": " + ".join(readers), "group": group} | row for row in _williams(members, readers)]
    write_table(opened.results / "evaluation.csv", _COLUMNS, (row | {"lock": note} for row in rows))
    frames = (vars(each) | asdict(each.agreement) | {"frame": each.frame + 1, "lock": note} for each in compared)
    write_table(
        opened.results / "evaluation-frames.csv",
        ["pullback", "frame", "reference", "border", *_MEASURES, "lock"],
        frames,
    )
    page, unseen = opened.report / "evaluation.html", len(found) - len(compared)
    render(
        page, "evaluation.html", rows=rows, charts=charts, williams=_WILLIAMS_NAMES.values(), unseen=unseen, lock=note
    )
    return Evaluation(rows, unseen, page)


def awaits_model(study: Path | str) -> bool:
    """Whether readers have traced frames that the model has not seen, and that a run may now segment."""
    opened = Study.open(study)
    if opened.lock.path.exists() or opened.settings.get().method != stages.METHOD:
        return False
    plans = (stages.Plan.of(opened[each]) for each in opened.ids() if opened[each].reader_of_record.path.exists())
    return any(plan.has_borders and plan.awaits_model for plan in plans)


def _compare(case: Case, readers: list[str], trained: set[str]) -> Iterator[_Compared | None]:
    """None stands for a frame that the model has not seen."""
    assert case.plan
    reads = {name: read for name in readers if (read := case.pullback.read_by(name).read()) and read.tracings}
    if not reads:
        return
    model, pixel_mm = ModelFrames.of(case.plan), case.plan.pixel_mm
    subjects = ["trained_on" if trained & subject_keys(case) else "not_trained_on"] if trained else []
    for name, read in reads.items():
        for frame, tracing in sorted(read.tracings.items()):
            if not tracing.drawn:
                continue
            if frame not in model.row:
                yield None
                continue
            own, iou = model.contours_px[model.row[frame]], None
            if len(tracing.drawn) == 2:
                drawn = np.array(tracing.lumen), np.array(tracing.eem)
                iou = mean_iou(*(label_mask(lumen, eem, case.plan.ingested.shape) for lumen, eem in (own, drawn)))
            marks = {mark for each in reads.values() if frame in each.tracings for mark in each.tracings[frame].marks}
            for border, contour in zip(BORDERS, own, strict=True):
                if border in tracing.drawn:
                    pair = contour * pixel_mm, np.array(getattr(tracing, border)) * pixel_mm
                    groups = (*(marks or ["unmarked"]), *subjects)
                    yield _Compared(case.id, frame, border, name, groups, *pair, compare_contours(*pair), iou)


def _areas(compared: list[_Compared]) -> dict[str, np.ndarray]:
    """Frames x (model, reader) for the lumen, the EEM and the plaque between them."""
    lumen, eem = (
        {(c.pullback, c.frame): np.array([area(c.model_mm), area(c.reader_mm)]) for c in compared if c.border == border}
        for border in BORDERS
    )
    plaque = {frame: eem[frame] - lumen[frame] for frame in lumen if frame in eem}
    return {
        name: np.stack(list(each.values()))
        for name, each in {"lumen": lumen, "eem": eem, "plaque": plaque}.items()
        if each
    }


def _summary(compared: list[_Compared], areas_mm2: np.ndarray) -> Row:
    row: Row = {name: fmean(getattr(each.agreement, name) for each in compared) for name in _MEASURES if compared}
    if ious := [each.mean_iou for each in compared if each.mean_iou is not None]:
        row["mean_iou"] = fmean(ious)
    if len(areas_mm2) > 1:
        limits = limits_of_agreement(areas_mm2[:, 0] - areas_mm2[:, 1])
        row |= dict(zip(("area_bias_mm2", "area_low_mm2", "area_high_mm2"), limits, strict=True))
    return row | {"area_icc": icc(areas_mm2)}


def _williams(compared: list[_Compared], readers: list[str]) -> Iterator[Row]:
    """Over the frames that every reader traced."""
    for border in BORDERS:
        by_frame = defaultdict(list)
        for each in (each for each in compared if each.border == border):
            by_frame[each.pullback, each.frame].append(each)
        common = [
            [own[0].model_mm, *(each.reader_mm for each in own)]
            for own in by_frame.values()
            if len(own) == len(readers)
        ]
        if len(readers) < 2 or len(common) < 2:
            continue
        values = np.zeros((len(_WILLIAMS), len(readers) + 1, len(readers) + 1, len(common)))
        for a, b in combinations(range(len(readers) + 1), 2):
            for k, contours in enumerate(common):
                agreement = compare_contours(contours[a], contours[b])
                values[:, a, b, k] = [abs(getattr(agreement, name)) for name in _WILLIAMS]
        row: Row = {"border": border, "frames": len(common)}
        for (name, overlap), table in zip(_WILLIAMS.items(), values, strict=True):
            columns = (f"{_WILLIAMS_NAMES[name]}{end}" for end in ("", "_low", "_high"))
            row |= dict(zip(columns, williams_index(table, agreement=overlap) or (), strict=False))
        yield row


def _bland_altman(title: str, areas_mm2: np.ndarray) -> Chart:
    means, differences = areas_mm2.mean(1), areas_mm2[:, 0] - areas_mm2[:, 1]
    limits = limits_of_agreement(differences)
    chart = Chart("Mean area (mm²)", f"{title} (mm²)", span_of(means), span_of([*differences, *limits, 0]), 320, 260)
    chart.scatter("", zip(means, differences, strict=True))
    for style, level in zip(("mean", "limit", "limit"), limits, strict=True):
        chart.line(style, [(x, level) for x in chart.x_span])
    return chart
