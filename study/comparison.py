"""Joining the arms to a locked study's endpoints, and comparing them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..storage.files import file_sha256
from ..storage.sheets import read_sheet
from ..storage.study_folder import Study
from ..storage.tables import write_table
from ..vessel.errors import UsageError
from ..vessel.visits import meaning, visit_key
from .charts import Chart, span_of
from .publishing import lock_note
from .rendering import render
lazy from ..vessel.ancova import ancova

type Row = dict[str, object]

ENDPOINTS = {  # each column of change, with its baseline's column and its name
    "pav_change": ("pav_baseline_pct", "PAV (points)"),
    "normalised_tav_change_mm3": ("normalised_tav_baseline_mm3", "Normalised TAV (mm³)"),
    "tav_change_mm3": ("tav_baseline_mm3", "TAV (mm³)"),
    "lumen_change_mm3": ("lumen_baseline_mm3", "Lumen volume (mm³)"),
    "vessel_change_mm3": ("vessel_baseline_mm3", "Vessel volume (mm³)"),
    "worst_10mm_pav_change": ("worst_10mm_pav_baseline_pct", "PAV, most diseased 10 mm (points)"),
    "worst_10mm_tav_change_mm3": ("worst_10mm_tav_baseline_mm3", "TAV, most diseased 10 mm (mm³)"),
}
_COLUMNS = [
    *("endpoint", "visit", "arm", "subjects", "vessels", "regressed_pct", "change", "change_low", "change_high"),
    *("difference", "difference_low", "difference_high", "p", "reason", "lock", "digest"),
]


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]  # as in comparison.csv
    page: Path


def compare(
    study: Path | str, arms: Path | str, control: str, out: Path | str, *, visit: str | None = None
) -> Comparison:
    """ANCOVA of each endpoint's change at one visit. Nothing about the arms is written into the study."""
    opened = Study.open(study)
    if not (lock := opened.lock.read()):
        raise UsageError("Arms are joined only to a locked study, so that readers stay blind. Run: ivusflow lock STUDY")
    table = opened.results / "serial.csv"
    if not table.exists() or file_sha256(table) != lock.files["results/serial.csv"]:
        raise UsageError("results/serial.csv is not as it was locked. Run: ivusflow verify STUDY")
    pairs = _at_visit([row for _, row in read_sheet(table, ["subject", "visit"])], visit)
    _join_arms(pairs, Path(arms))
    measured = [pair for pair in pairs if pair["pav_change"]]
    names = {pair["arm"].casefold(): pair["arm"] for pair in measured}
    if control.strip().casefold() not in names or len(names) < 2:
        raise UsageError(
            f"Endpoints are needed in {control} and another arm. They are in: {', '.join(names.values())}."
        )
    control, stamp = names[control.strip().casefold()], {"lock": lock_note(lock), "digest": lock.digest}
    rows = [row | stamp for endpoint in ENDPOINTS for row in _results(measured, endpoint, control)]
    write_table(Path(out) / "comparison.csv", _COLUMNS, rows)
    render(
        page := Path(out) / "comparison.html",
        "comparison.html",
        rows=rows,
        names={endpoint: name for endpoint, (_, name) in ENDPOINTS.items()},
        control=control,
        charts=_charts(measured, [row for row in rows if row["endpoint"] == "pav_change"]),
        missing=[pair for pair in pairs if not pair["pav_change"]],
        flagged=sum(bool(pair["flags"]) for pair in measured),
        lock=stamp["lock"],
        lock_digest=lock.digest,
    )
    return Comparison(rows, page)


def _at_visit(pairs: list[dict[str, str]], visit: str | None) -> list[dict[str, str]]:
    visits = {visit_key(pair["visit"]): pair["visit"] for pair in pairs if pair["pav_change"]}
    if not visits:
        raise UsageError("The study has no endpoint. The reasons are in results/serial.csv.")
    vessels = {(pair["subject"], pair["site"], pair["vessel"]) for pair in pairs}
    if visit is None and len(vessels) == len(pairs) and all(meaning(name).kind == "date" for name in visits.values()):
        return [pair | {"visit": "the later visit"} for pair in pairs]
    if (visit is None and len(visits) > 1) or (visit is not None and visit_key(visit) not in visits):
        raise UsageError(f"Name one visit with --visit: {', '.join(visits.values())}.")
    chosen = visit_key(visit) if visit else next(iter(visits))
    return [pair for pair in pairs if visit_key(pair["visit"]) == chosen]


def _join_arms(pairs: list[dict[str, str]], path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"{path} does not exist.")
    listed, spelling = defaultdict(set), {}
    for _, row in read_sheet(path, ["subject", "arm"]):
        if row["arm"]:
            arm = spelling.setdefault(" ".join(row["arm"].casefold().split()), row["arm"])
            listed[row["subject"].casefold()].add((row.get("site", "").casefold(), arm))
    for pair in pairs:
        subject, site, shared = pair["subject"], pair["site"].casefold(), "id_at_two_sites" in pair["flags"]
        arms = {arm for at, arm in listed[subject.casefold()] if at == site or not (shared or (at and site))}
        if len(arms) != 1:
            hint = " That id is used at two sites, so the list needs a site column." if shared else ""
            if subject.lstrip("0") != subject and listed[subject.lstrip("0").casefold()]:
                hint = " A spreadsheet may have dropped its leading zeros."
            raise UsageError(f"{path.name} gives the subject {subject} {'two arms' if arms else 'no arm'}.{hint}")
        pair["arm"], pair["person"] = arms.pop(), f"{subject.casefold()} {site * shared}"


def _results(pairs: list[dict[str, str]], endpoint: str, control: str) -> Iterator[Row]:
    own = [pair for pair in pairs if pair[endpoint]]
    people, arms = ([pair[name] for pair in own] for name in ("person", "arm"))
    baseline, change = ([float(pair[name]) for pair in own] for name in (ENDPOINTS[endpoint][0], endpoint))
    fitted = ancova(people, arms, baseline, change, control) if own else None
    for arm in sorted({pair["arm"] for pair in pairs}, key=lambda arm: (arm != control, arm)):
        changes = defaultdict(list)
        for pair in (pair for pair in own if pair["arm"] == arm):
            changes[pair["person"]].append(float(pair[endpoint]))
        row: Row = {"endpoint": endpoint, "visit": pairs[0]["visit"], "arm": arm}
        row |= {"subjects": len(changes), "vessels": arms.count(arm)}
        if changes:
            row["regressed_pct"] = float(100 * np.mean([sum(each) < 0 for each in changes.values()]))
        if not fitted or arm not in fitted:
            yield row | {"reason": "too few subjects have this endpoint"}
            continue
        for name, estimate in (("change", fitted[arm].change), ("difference", fitted[arm].difference)):
            if estimate:
                row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        yield row | {"p": difference.p if (difference := fitted[arm].difference) else None}


def _charts(pairs: list[dict[str, str]], rows: list[Row]) -> list[Chart]:
    """For each arm, each vessel's change against its baseline, with the arm's adjusted mean and its interval."""
    points = {id(pair): (float(pair["pav_baseline_pct"]), float(pair["pav_change"])) for pair in pairs}
    levels = [
        [v for name in ("change", "change_low", "change_high") if isinstance(v := row.get(name), float)] for row in rows
    ]
    baselines, changes = zip(*points.values(), strict=True)
    spans, charts = (span_of(baselines), span_of([*changes, 0, *(v for own in levels for v in own)])), []
    for row, own in zip(rows, levels, strict=True):
        charts.append(chart := Chart(f"{row['arm']}: baseline PAV (%)", "Change in PAV (points)", *spans, 320, 260))
        chart.scatter("", (points[id(pair)] for pair in pairs if pair["arm"] == row["arm"]))
        for style, level in zip(("mean", "limit", "limit"), own, strict=False):
            chart.line(style, [(x, level) for x in chart.x_span])
    return charts
