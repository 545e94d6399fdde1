"""Matching two visits to a vessel, in position and rotation, by the tissue around it, which no drug changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .contours import centroid, directions, to_radii

RAYS = 48
LEAST_CONFIDENCE = 0.5
_DEPTHS_MM = np.arange(-0.25, 2.6, 0.1)[:28]  # from the EEM; four of them make a band
_STEP_MM, _MOST_STEPS = 0.35, 600
_SLIP_COST, _TURN_COST = 0.5, 0.25


@dataclass(frozen=True)
class Match:
    """Where each of some baseline positions lies in the later pullback, and how far that is turned."""

    baseline_mm: list[float]
    later_mm: list[float]
    turn_deg: list[float]  # clockwise on the screen, from the baseline to the later visit
    confidence: float | None  # None for a reader's landmarks

    def later_at(self, baseline_mm: np.ndarray) -> np.ndarray:
        return baseline_mm + np.interp(baseline_mm, self.baseline_mm, np.subtract(self.later_mm, self.baseline_mm))

    def baseline_at(self, later_mm: np.ndarray) -> np.ndarray:
        return later_mm + np.interp(later_mm, self.later_mm, np.subtract(self.baseline_mm, self.later_mm))

    def turn_at(self, baseline_mm: np.ndarray) -> np.ndarray:
        return np.interp(baseline_mm, self.baseline_mm, self.turn_deg)


@dataclass(frozen=True)
class Surroundings:
    """A pullback's gated frames, each as `surroundings_of` gives it."""

    position_mm: np.ndarray
    bands: np.ndarray  # beats x bands x rays


def surroundings_of(frame: np.ndarray, eem_mm: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """Bands x rays of brightness around the EEM, as ranks, which gain and gamma do not move. NaN is unseen."""
    centre = centroid(eem_mm)
    radii = to_radii(eem_mm, centre, 4 * RAYS)[:, None] + _DEPTHS_MM
    x, y = (
        ((centre + radii[..., None] * directions(4 * RAYS)[:, None]) / pixel_mm).astype(np.float32).transpose(2, 0, 1)
    )
    grey = cv2.remap(cv2.blur(frame, (3, 3)), x, y, cv2.INTER_LINEAR).astype(int)
    counts = np.bincount(grey.ravel(), minlength=256)
    ranks = ((np.cumsum(counts) - counts / 2) / grey.size).astype(np.float32)[grey]
    ranks[(x < 0) | (y < 0) | (x > frame.shape[1] - 1) | (y > frame.shape[0] - 1)] = np.nan
    return ranks.reshape(RAYS, 4, -1, 4).mean((1, 3)).T


def match_visits(baseline: Surroundings, later: Surroundings) -> Match:
    """The best path through (baseline position, later position, rotation), and how far it beats chance."""
    step_mm, grids, (a, b) = _on_one_grid(baseline, later)
    score, slip, turn = _best_path(_likeness(a, b))
    # Reversed or mirrored, the later visit has the same look and no true match.
    decoys = (b[::-1], b[::-1, :, ::-1], b[:, :, ::-1])
    chance = float(np.mean([_best_path(_likeness(a, decoy), trace=False)[0] for decoy in decoys]))
    shared = (np.arange(len(a)) + slip >= 0) & (np.arange(len(a)) + slip < len(b))
    if not shared.any():
        return Match([0.0], [0.0], [0.0], 0.0)
    at_mm = grids[0][shared]
    offset_mm = _trend(at_mm, grids[1][0] - grids[0][0] + slip[shared] * step_mm, max(2.5, 3 * step_mm))
    turn_deg = _trend(at_mm, np.unwrap(turn[shared], period=RAYS) * (360 / RAYS), max(1, step_mm))
    confidence = float(np.clip(1 - (chance + 0.5) / max(score, 1e-6), 0, 1))
    return Match(at_mm.tolist(), (at_mm + offset_mm).tolist(), turn_deg.tolist(), confidence)


def match_landmarks(baseline: Surroundings, later: Surroundings, landmarks_mm: Sequence[tuple[float, float]]) -> Match:
    """Positions that run evenly between a reader's landmarks, and the rotation that fits them best."""
    marks, marks_later = np.array(sorted(landmarks_mm)).T
    _, grids, (a, b) = _on_one_grid(baseline, later)
    at_mm = np.union1d(grids[0], marks)
    later_mm = at_mm + np.interp(at_mm, marks, marks_later - marks)
    rows, columns = (
        np.abs(grid - wanted[:, None]).argmin(1) for grid, wanted in zip(grids, (at_mm, later_mm), strict=True)
    )
    shared = (later_mm >= grids[1][0]) & (later_mm <= grids[1][-1])
    by_turn = _likeness(a, b)[rows, columns] * shared[:, None]
    turn = cv2.GaussianBlur(by_turn, (1, 0), 0, sigmaY=12).argmax(1)
    return Match(at_mm.tolist(), later_mm.tolist(), (np.unwrap(turn, period=RAYS) * (360 / RAYS)).tolist(), None)


def _on_one_grid(*visits: Surroundings) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
    step_mm = max(_STEP_MM, max(float(np.ptp(visit.position_mm)) for visit in visits) / _MOST_STEPS)
    grids = [np.arange(visit.position_mm[0], visit.position_mm[-1] + step_mm / 2, step_mm) for visit in visits]
    return step_mm, grids, [_landmarks(visit, grid, step_mm) for visit, grid in zip(visits, grids, strict=True)]


def _landmarks(visit: Surroundings, grid_mm: np.ndarray, step_mm: float) -> np.ndarray:
    """What stands out at each position. What lasts all along, such as the wire's shadow, tells no place."""
    seen = ~np.isnan(visit.bands)
    bands = np.nan_to_num(visit.bands)
    bands = (bands - bands.sum(2, keepdims=True) / seen.sum(2, keepdims=True).clip(1)) * seen

    def mean_within(sigma_mm: float) -> np.ndarray:
        weights = np.exp(-0.5 * ((grid_mm[:, None] - visit.position_mm) / sigma_mm) ** 2) + 1e-12
        return np.tensordot((weights / weights.sum(1, keepdims=True)).astype(np.float32), bands, 1)

    beat_mm = float(np.ptp(visit.position_mm)) / len(visit.position_mm)
    spectrum = np.fft.rfft(mean_within(0.6 * max(step_mm, beat_mm)) - mean_within(max(4, 4 * step_mm)))
    # The broadest shading comes from where the catheter lies.
    spectrum *= np.minimum(np.arange(spectrum.shape[-1]) / 4, 1)
    found = np.fft.irfft(spectrum)
    strength = np.linalg.norm(found, axis=(1, 2), keepdims=True)
    return found / (np.sqrt(strength * np.median(strength)) + 1e-6)


def _likeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Baseline positions x later positions x turns: the correlation of the two, turned so."""
    turned = np.stack([np.roll(b, -turn, axis=2) for turn in range(RAYS)], axis=1)
    return (a.reshape(len(a), -1) @ turned.reshape(len(b) * RAYS, -1).T).reshape(len(a), len(b), RAYS)


def _best_path(likeness: np.ndarray, *, trace: bool = True) -> tuple[float, np.ndarray, np.ndarray]:
    """The best total, and at each baseline step its slip (later step less baseline step) and its turn."""
    steps, later_steps, _ = likeness.shape
    gain = likeness - float(likeness[::3, ::3].std())
    totals = np.zeros((steps + 1 if trace else 2, steps + later_steps + 1, RAYS), np.float32)
    for step in range(steps):
        before, total = totals[step % len(totals)], totals[(step + 1) % len(totals)]
        total[:] = before
        # Only the slips at which the two overlap move; a path that has run off either end is over.
        live = slice(steps - step, steps - step + later_steps)
        best = np.maximum(before[live.start - 1 : live.stop - 1], before[live.start + 1 : live.stop + 1]) - _SLIP_COST
        np.maximum(best, before[live], out=best)
        total[live] = np.maximum(best, np.maximum(np.roll(best, 1, 1), np.roll(best, -1, 1)) - _TURN_COST) + gain[step]
    last = totals[steps % len(totals)]
    row, turn = map(int, np.unravel_index(last.argmax(), last.shape))
    path = np.zeros((2, steps), int)
    for step in reversed(range(steps if trace else 0)):
        path[:, step] = row - steps, turn
        if 0 <= step + row - steps < later_steps:
            rows, turns = row + np.array([0, -1, 1]), (turn + np.array([0, -1, 1])) % RAYS
            choices = totals[step][np.ix_(rows, turns)] - np.add.outer(
                [0, _SLIP_COST, _SLIP_COST], [0, _TURN_COST, _TURN_COST]
            )
            row, turn = int(rows[choices.argmax() // 3]), int(turns[choices.argmax() % 3])
    return float(last.max()), path[0], path[1]


def _trend(at_mm: np.ndarray, values: np.ndarray, sigma_mm: float) -> np.ndarray:
    """A local straight line through steps, which keeps its slope at the ends."""
    away = at_mm - at_mm[:, None]
    weights = np.exp(-0.5 * (away / sigma_mm) ** 2)
    weights /= weights.sum(1, keepdims=True)
    middle = (weights * away).sum(1)
    centred = away - middle[:, None]
    slope = (weights * centred) @ values / ((weights * centred**2).sum(1) + 0.1)
    return weights @ values - slope * middle
