"""What a core lab measures along a pullback. docs/measures.md prints each formula."""

from dataclasses import dataclass

import numpy as np

from .measures import plaque_pct

_REFERENCE_MM = 10
_LESION_BURDEN_PCT, _LESION_FRAMES = 40, 3


@dataclass(frozen=True)
class Lesion:
    from_mm: float
    to_mm: float
    mla_mm2: float
    max_burden_pct: float


@dataclass(frozen=True)
class Volumes:
    length_mm: float
    pav_pct: float
    tav_mm3: float
    lumen_mm3: float
    vessel_mm3: float
    pav_1mm_pct: float | None
    tav_1mm_mm3: float | None
    mla_position_mm: float
    reference_lumen_mm2: float | None
    area_stenosis_pct: float | None
    remodelling_index: float | None
    lesions: tuple[Lesion, ...]


def beat_lengths_mm(position_mm: np.ndarray) -> np.ndarray:
    """The length that each gated frame stands for: half the way to each neighbour, at most two median beats."""
    gaps = np.diff(position_mm)
    if not gaps.any():
        return np.zeros(len(position_mm))
    return np.minimum((np.append(gaps, 0) + np.append(0, gaps)) / 2, 2 * np.median(gaps[gaps > 0]))


def measure_volumes(
    position_mm: np.ndarray, lumen_mm2: np.ndarray, eem_mm2: np.ndarray, included: np.ndarray
) -> Volumes | None:
    """The measures over a pullback's gated frames; None if those that are included have no length."""
    length = beat_lengths_mm(position_mm) * included
    if not length.any():
        return None
    plaque = eem_mm2 - lumen_mm2
    lumen_mm3, vessel_mm3 = float(lumen_mm2 @ length), float(eem_mm2 @ length)
    sampled = _each_millimetre(position_mm, included)
    narrowest = np.flatnonzero(included)[lumen_mm2[included].argmin()]
    references = _references(position_mm - position_mm[narrowest], lumen_mm2, included)
    reference_mm2 = float(lumen_mm2[references].mean()) if references else None
    return Volumes(
        length_mm=float(length.sum()),
        pav_pct=plaque_pct(lumen_mm3, vessel_mm3),
        tav_mm3=float(plaque @ length),
        lumen_mm3=lumen_mm3,
        vessel_mm3=vessel_mm3,
        pav_1mm_pct=float(plaque_pct(lumen_mm2[sampled].sum(), eem_mm2[sampled].sum())) if len(sampled) else None,
        tav_1mm_mm3=float(plaque[sampled].sum()) if len(sampled) else None,
        mla_position_mm=float(position_mm[narrowest]),
        reference_lumen_mm2=reference_mm2,
        area_stenosis_pct=float(100 * (1 - lumen_mm2[narrowest] / reference_mm2)) if reference_mm2 else None,
        remodelling_index=float(eem_mm2[narrowest] / eem_mm2[references].mean()) if references else None,
        lesions=_lesions(position_mm, lumen_mm2, plaque_pct(lumen_mm2, eem_mm2), included),
    )


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of `count` indices, spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()


def runs(marked: np.ndarray) -> list[slice]:
    """Each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return [slice(int(first), int(end)) for first, end in edges]


def _each_millimetre(position_mm: np.ndarray, included: np.ndarray) -> np.ndarray:
    """The frame nearest the middle of each millimetre, unless it is left out or over a beat away."""
    middles = np.arange(position_mm[0] + 0.5, position_mm[-1], 1.0)
    nearest = np.interp(middles, position_mm, np.arange(len(position_mm))).round().astype(int)
    gaps = np.diff(position_mm)
    close = np.abs(position_mm[nearest] - middles) <= np.median(gaps[gaps > 0])
    return nearest[close & included[nearest]]


def _references(offset_mm: np.ndarray, lumen_mm2: np.ndarray, included: np.ndarray) -> list[int]:
    """The largest lumen on each side of the smallest, where a side has any frame."""
    near = included & (np.abs(offset_mm) <= _REFERENCE_MM)
    sides = (np.flatnonzero(near & side) for side in (offset_mm < 0, offset_mm > 0))
    return [int(side[lumen_mm2[side].argmax()]) for side in sides if len(side)]


def _lesions(
    position_mm: np.ndarray, lumen_mm2: np.ndarray, burden_pct: np.ndarray, included: np.ndarray
) -> tuple[Lesion, ...]:
    return tuple(
        Lesion(*map(float, (*position_mm[run][[0, -1]], lumen_mm2[run].min(), burden_pct[run].max())))
        for run in runs(included & (burden_pct >= _LESION_BURDEN_PCT))
        if run.stop - run.start >= _LESION_FRAMES
    )
