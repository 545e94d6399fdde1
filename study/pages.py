"""The report: a page for the cohort, for each pullback and for each pair of visits."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ..models.card import Card
from ..storage.arrays import open_frames
from ..storage.files import digest
from ..storage.study_folder import Study
from ..vessel.volumes import evenly, runs
from .accounting import account_for_subjects
from .analysis import Frame, analyse
from .cases import Case
from .charts import Chart
from .measurements import FrameRow
from .pictures import (
    MOST_COLUMNS,
    crossings_mm,
    cuts,
    data_url,
    section,
    small_scans,
    spread_columns,
)
from .rendering import is_current, render
from .serial import Serial
from .stages import Plan
from .tables import pullback_row, serial_row

_SECTIONS, _MATCHED_SECTIONS = 24, 8


def write_cohort_page(study: Study, cases: list[Case], serials: list[Serial], lock: str, lock_digest: str) -> None:
    render(
        study.report / "index.html",
        "cohort.html",
        pullbacks=[pullback_row(case) | {"page": bool(case.measured)} for case in cases],
        counts=Counter(case.status for case in cases),
        pairs=[serial_row(each, 0) | {"page": each.matched and each.pair.name} for each in serials],
        subjects=account_for_subjects(cases, serials),
        card=Card.read(study.model),
        fingerprint=study.settings.get().fingerprint,
        lock=lock,
        lock_digest=lock_digest,
    )


def write_pullback_page(case: Case, lock: str) -> None:
    plan, measured, row = case.plan, case.measured, pullback_row(case)
    assert plan and measured
    path, key = case.pullback.study.report / f"{case.id}.html", digest(measured.key, row, lock)
    if is_current(path, key):
        return
    frames, rows = _along(case)
    at = [frame.index + 1 if frame.position_mm is None else frame.position_mm for frame in frames]
    label = "Frame" if frames[0].position_mm is None else "Position, distal to proximal (mm)"
    areas = _area_chart(label, (at[0], at[-1]), rows)
    _draw_areas(areas, at, rows, "")
    chosen = {*evenly(len(frames), _SECTIONS - 1), *(k for k, r in enumerate(rows) if r.frame == measured.mla_frame)}
    images = open_frames(case.pullback.frames).each(frames[k].index for k in sorted(chosen))
    render(
        path,
        "pullback.html",
        key=key,
        title=case.title,
        row=row,
        long_view=_long_view(plan, frames, at, [0] * len(frames), areas),
        areas=areas,
        sections=[(rows[k], section(plan, frames[k], image)) for k, image in zip(sorted(chosen), images, strict=True)],
        lesions=measured.volumes.lesions if measured.volumes else (),
        lock=lock,
    )


def write_pair_page(study: Study, serial: Serial, lock: str) -> None:
    pair, row = serial.pair, serial_row(serial, 0)
    assert pair.baseline and pair.later and serial.matched
    cases, match = (pair.baseline, pair.later), serial.matched.match
    key = digest(serial.matched.key, [case.measured and case.measured.key for case in cases], row, lock)
    if is_current(path := study.report / f"{pair.name}.html", key):
        return
    (frames, rows), (later_frames, later_rows) = map(_along, cases)
    at, own_mm = (np.array([frame.position_mm for frame in each]) for each in (frames, later_frames))
    later_at = match.baseline_at(own_mm)
    span = (min(at[0], later_at[0]), max(at[-1], later_at[-1]))
    areas = _area_chart("Baseline position (mm)", span, [*rows, *later_rows])
    _draw_areas(areas, at.tolist(), rows, "")
    _draw_areas(areas, later_at.tolist(), later_rows, " later")
    plans, turns = [case.plan for case in cases if case.plan], match.turn_at(later_at).tolist()
    shared = np.flatnonzero((at >= later_at[0]) & (at <= later_at[-1]))
    chosen = shared[evenly(len(shared), _MATCHED_SECTIONS)].tolist()
    nearest = [int(np.abs(later_at - at[k]).argmin()) for k in chosen]

    def sections(
        plan: Plan, frames: list[Frame], rows: list[FrameRow], picks: list[int], turns: Sequence[float]
    ) -> list:
        images = open_frames(plan.pullback.frames).each(frames[k].index for k in picks)
        return [(rows[k], section(plan, frames[k], image), -turns[k]) for k, image in zip(picks, images, strict=True)]

    render(
        path,
        "pair.html",
        key=key,
        row=row,
        long_views=[
            _long_view(plans[0], frames, at.tolist(), [0] * len(frames), areas),
            _long_view(plans[1], later_frames, later_at.tolist(), turns, areas),
        ],
        areas=areas,
        sections=zip(
            sections(plans[0], frames, rows, chosen, [0] * len(frames)),
            sections(plans[1], later_frames, later_rows, nearest, turns),
            strict=True,
        ),
        lock=lock,
    )


def _along(case: Case) -> tuple[list[Frame], list[FrameRow]]:
    """The gated frames, or all of them if there are none."""
    assert case.plan and case.measured
    both = list(zip(analyse(case.plan, case.read), case.measured.frames, strict=True))
    both = [each for each in both if each[0].gated] or both
    return [frame for frame, _ in both], [row for _, row in both]


def _area_chart(label: str, span: tuple[float, float], rows: list[FrameRow]) -> Chart:
    counted = [row for row in rows if row.included] or rows
    return Chart(label, "Area (mm²)", span, (0, 1.15 * max(row.measures.eem_mm2 or 1 for row in counted)))


def _draw_areas(chart: Chart, at: Sequence[float], rows: list[FrameRow], style: str) -> None:
    chart.line(f"lumen{style}", zip(at, (row.measures.lumen_mm2 for row in rows), strict=True))
    chart.line(f"eem{style}", zip(at, (row.measures.eem_mm2 for row in rows), strict=True))
    edges = [at[0], *(np.add(at[:-1], at[1:]) / 2), at[-1]]
    for run in runs(np.array([not row.included for row in rows])):
        chart.shade(edges[run.start], edges[run.stop])


def _long_view(plan: Plan, frames: list[Frame], at: Sequence[float], turns: Sequence[float], like: Chart) -> Chart:
    picks, reach_mm = evenly(len(frames), MOST_COLUMNS), plan.radius_mm
    frames, at, turns = ([each[k] for k in picks] for each in (frames, at, turns))  # pyright: ignore[reportAssignmentType]
    columns = cuts(small_scans(plan, [frame.index for frame in frames]), turns)
    picture = data_url(spread_columns(columns, at, like.x_span, like.width))
    chart = Chart(like.x_label, "From the catheter (mm)", like.x_span, (reach_mm, -reach_mm), picture=picture)
    for style, contours in (("lumen", [f.lumen_px for f in frames]), ("eem", [f.eem_px for f in frames])):
        found = list(map(crossings_mm, repeat(plan), contours, turns))
        for side in range(2):
            chart.line(style, zip(at, (each and each[side] for each in found), strict=True))
    return chart
