"""A pullback's labels and calibration, from its manifest rows, its headers and its flags, in that order."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import combinations

from ..storage.entries import Given
from ..storage.recording import Header, Labels
from ..storage.study_folder import Pullback
from ..vessel.calibration import Calibration, combine


@dataclass(frozen=True)
class Standing:
    labels: Labels
    calibration: Calibration
    origins: dict[str, str]  # for each value of the calibration: manifest, header or flag
    console: str
    acquired: str
    excluded: str  # why
    conflict: str  # how its labels disagree
    claims: tuple[Labels, ...]  # every set of labels that it was given, if they disagree
    fault: str  # why it cannot be measured


def standing_of(pullback: Pullback) -> Standing:
    standing = settle(pullback.given.read() or Given(), headers := pullback.headers.read() or {})
    if not headers:
        standing = replace(standing, fault="what its header said is not stored; run its source again")
    whole = pullback.part_of.read()
    return replace(standing, excluded=f"an unfinished copy of {whole}") if whole else standing


def settle(given: Given, headers: dict[str, Header]) -> Standing:
    rows = [row for row in given.rows if not row.source] or given.rows
    # A source that is excluded has no say, unless every row excludes the pullback.
    out = {row.source: row.whole.exclude for row in rows if row.whole.exclude}
    kept = [row for row in rows if row.source not in out]
    excluded = "; ".join(sorted(set(out.values()))) if not kept else ""
    entries = [row.whole for row in kept or rows]
    heard = [headers[place] for place in sorted(headers) if place not in out] or list(headers.values())

    labels, claims = _labels([entry.labels for entry in entries], [header.labels for header in heard])
    layers = {"manifest": [entry.calibration for entry in entries], "header": [h.calibration for h in heard]}
    calibration, origins, fault = _calibration(layers, given.flags)
    disputed = [f.name for f in fields(Labels) if len({getattr(c, f.name).casefold() for c in claims} - {""}) > 1]
    return Standing(
        labels=labels,
        calibration=calibration,
        origins=origins,
        console=max((header.console for header in heard), default=""),
        acquired=dates.pop() if len(dates := {header.acquired for header in heard} - {""}) == 1 else "",
        excluded=excluded,
        conflict=f"its sources disagree on the {' and '.join(disputed)}" if disputed else "",
        claims=claims if disputed else (),
        fault=fault,
    )


def _calibration(layers: dict[str, list[Calibration]], flags: Calibration) -> tuple[Calibration, dict[str, str], str]:
    """One calibration, where each of its values came from, and why it cannot be used if it cannot."""
    merged = {origin: _merged(stated) for origin, stated in layers.items()}
    calibration, origins = combine(merged | {"flag": flags})
    for origin, stated in layers.items():
        differing = {name for a, b in combinations(stated, 2) for name in a.differs_from(b)}
        if names := sorted(name for name in differing if origins.get(name) == origin):
            fault = f"the same frames came with {origin}s that differ in {', '.join(names)}"
            return calibration, origins, f"{fault}; in a manifest that lists both, exclude one or give the right value"
    if calibration.pixel_mm is None:
        return calibration, origins, "its pixel size is not known; give --pixel-mm, or pixel_mm in a manifest"
    if fault := calibration.implausible():
        return calibration, origins, f"{fault}; give the right value in a manifest"
    return calibration, origins, ""


def calibration_from(origins: dict[str, str]) -> str:
    """One word if all the values have one origin, and otherwise each value's."""
    named = {name: origins[name] for name in ("pixel_mm", "fps", "speed_mm_s", "beat_mm") if name in origins}
    if len(set(named.values())) == 1:
        return next(iter(named.values()))
    return "; ".join(f"{name}: {origin}" for name, origin in named.items())


def _merged(stated: Iterable[Calibration]) -> Calibration:
    return Calibration(**{name: value for each in stated for name, value in each.stated().items()})


def _labels(rows: list[Labels], headers: list[Labels]) -> tuple[Labels, tuple[Labels, ...]]:
    """The labels on which all agree, and the claims behind them. A manifest's label silences the headers'."""
    agreed, silenced = {}, {}
    for name in (field.name for field in fields(Labels)):
        from_rows = {getattr(row, name) for row in rows} - {""}
        values = from_rows or {getattr(header, name) for header in headers} - {""}
        agreed[name] = min(values) if len({value.casefold() for value in values}) == 1 else ""
        if from_rows:
            silenced[name] = ""
    claims = [*rows, *(replace(header, **silenced) for header in headers)]
    filled = (Labels(**{name: getattr(claim, name) or value for name, value in agreed.items()}) for claim in claims)
    return Labels(**agreed), tuple(dict.fromkeys(filled))
