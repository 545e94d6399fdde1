"""How a vessel changed between two visits, over the segment that both cover. docs/measures.md has the formulas."""

from dataclasses import dataclass, replace

import numpy as np

from .measures import plaque_pct
from .volumes import beat_lengths_mm

_WORST_MM, _WORST_MEASURABLE = 10, 0.7
_NEAR_MM = 3  # to each side of a position, for its local PAV

Beats = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # position, lumen area, EEM area, included


@dataclass(frozen=True)
class Change:
    offset_mm: float
    matched_length_mm: float
    pav_baseline_pct: float
    pav_followup_pct: float
    pav_change: float
    distortion_pav_change: float
    pav_change_unevenness: float
    regressed: bool
    tav_baseline_mm3: float
    tav_followup_mm3: float
    tav_change_mm3: float
    lumen_baseline_mm3: float
    lumen_change_mm3: float
    vessel_baseline_mm3: float
    vessel_change_mm3: float
    worst_10mm_from_mm: float | None = None
    worst_10mm_pav_baseline_pct: float | None = None
    worst_10mm_pav_change: float | None = None
    worst_10mm_tav_baseline_mm3: float | None = None
    worst_10mm_tav_change_mm3: float | None = None


def measure_change(
    baseline: Beats, later: Beats, later_mm: np.ndarray, scale: np.ndarray | None = None
) -> Change | None:
    """None if the visits share no length.

    For each of the baseline's beats, `later_mm` is where it lies in the later pullback, and `scale` holds the factors
    that correct the later lumen and EEM for distortion.
    """
    position, lumen, eem, included = baseline
    later_lumen, later_eem, covered = _at(later, later_mm)
    # The baseline's lengths serve both visits, or a stretched pullback would pass for growth.
    length = beat_lengths_mm(position) * (included & covered)
    if not length.any():
        return None
    shown = np.stack([later_lumen, later_eem])
    # Each has three rows: the baseline, the later visit as corrected, and the later visit as shown.
    lumens, eems = np.stack([[lumen, eem], shown if scale is None else scale * shown, shown], axis=1)

    def sums(weights: np.ndarray) -> list[list[float]]:
        """PAV, TAV, lumen volume and vessel volume."""
        # A matrix product may round equal rows differently, and so report a correction where there is none.
        lumen, vessel = ((areas * weights).sum(1) for areas in (lumens, eems))
        return np.stack([plaque_pct(lumen, vessel), vessel - lumen, lumen, vessel]).tolist()

    pav, tav, lumen_mm3, vessel_mm3 = sums(length)
    change = Change(
        offset_mm=float(np.median((position - later_mm)[length > 0])),
        matched_length_mm=float(length.sum()),
        pav_baseline_pct=pav[0],
        pav_followup_pct=pav[1],
        pav_change=pav[1] - pav[0],
        distortion_pav_change=pav[1] - pav[2],
        pav_change_unevenness=_unevenness(position, lumens[:2], eems[:2], length),
        regressed=pav[1] < pav[0],
        tav_baseline_mm3=tav[0],
        tav_followup_mm3=tav[1],
        tav_change_mm3=tav[1] - tav[0],
        lumen_baseline_mm3=lumen_mm3[0],
        lumen_change_mm3=lumen_mm3[1] - lumen_mm3[0],
        vessel_baseline_mm3=vessel_mm3[0],
        vessel_change_mm3=vessel_mm3[1] - vessel_mm3[0],
    )
    if (start := _most_diseased(position, eem - lumen, length)) is None:
        return change
    pav, tav, *_ = sums(length * (position >= start) * (position < start + _WORST_MM))
    return replace(
        change,
        worst_10mm_from_mm=start,
        worst_10mm_pav_baseline_pct=pav[0],
        worst_10mm_pav_change=pav[1] - pav[0],
        worst_10mm_tav_baseline_mm3=tav[0],
        worst_10mm_tav_change_mm3=tav[1] - tav[0],
    )


def pav_doubt(lumen_mm2: np.ndarray, eem_mm2: np.ndarray, uncertainty_mm: np.ndarray) -> float:
    """By how many points PAV would move if each frame's lumen, taken as a circle, moved by that frame's uncertainty."""
    return float(100 * (2 * np.sqrt(np.pi * lumen_mm2) @ uncertainty_mm) / eem_mm2.sum())


def _at(beats: Beats, wanted_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Areas between the included beats, and whether each position has an included beat as its nearest."""
    position, lumen, eem, included = beats
    if not included.any():
        return wanted_mm * 0, wanted_mm * 0, np.zeros(len(wanted_mm), bool)
    gaps = np.diff(position)
    beat_mm = np.median(gaps[gaps > 0])
    index = np.interp(wanted_mm, position, np.arange(len(position)))
    nearest, below, above = (rounded(index).astype(int) for rounded in (np.round, np.floor, np.ceil))
    inside = (wanted_mm >= position[0] - beat_mm / 2) & (wanted_mm <= position[-1] + beat_mm / 2)
    covered = inside & included[nearest] & (np.abs(position[nearest] - wanted_mm) <= beat_mm)
    index = np.where(included[below] & included[above], index, nearest)
    lumen, eem = (np.interp(index, np.arange(len(position)), areas) for areas in (lumen, eem))
    return lumen, eem, covered


def _unevenness(position_mm: np.ndarray, lumens: np.ndarray, eems: np.ndarray, length_mm: np.ndarray) -> float:
    """The standard deviation, along the vessel, of the local change in PAV. Areas have a row for each visit."""
    counted = length_mm > 0
    starts, ends = np.searchsorted(position_mm, position_mm[counted] + [[-_NEAR_MM], [_NEAR_MM]])
    before, after = plaque_pct(*(_between(areas * length_mm, starts, ends) for areas in (lumens, eems)))
    change = after - before
    # From its first value, so that rounding leaves no unevenness in a single beat.
    return float(np.sqrt(np.cov(change - change[0], aweights=length_mm[counted], bias=True)))


def _between(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sums over slices of the last axis."""
    running = np.cumulative_sum(values, axis=-1, include_initial=True)
    return running[..., ends] - running[..., starts]


def _most_diseased(position_mm: np.ndarray, plaque_mm2: np.ndarray, length_mm: np.ndarray) -> float | None:
    """Where the 10 mm with the greatest mean plaque area start, among those that are mostly measurable."""
    starts, ends = np.arange(len(position_mm)), np.searchsorted(position_mm, position_mm + _WORST_MM)
    volume, measured = (_between(each, starts, ends) for each in (plaque_mm2 * length_mm, length_mm))
    fits = position_mm + _WORST_MM <= position_mm[length_mm > 0][-1]
    usable = fits & (length_mm > 0) & (measured >= _WORST_MEASURABLE * _WORST_MM)
    mean = np.where(usable, volume / np.maximum(measured, 1e-9), -np.inf)
    return float(position_mm[mean.argmax()]) if usable.any() else None
