"""How closely two tracings of a border agree. docs/evaluation.md prints each formula."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .contours import area, evenly_spaced, fill

_RASTER = 400  # pixels across the box that holds both contours
_POINTS = 256


@dataclass(frozen=True)
class Agreement:
    jaccard: float
    dice: float
    hausdorff_mm: float
    mean_distance_mm: float
    paper_hausdorff_mm: float  # Eq. 17: one way, from the tested contour
    paper_mean_distance_mm: float  # Eq. 18: one way, from the reference
    pad_pct: float
    area_bias_mm2: float


def compare_contours(tested_mm: np.ndarray, reference_mm: np.ndarray) -> Agreement:
    tested_mm2, reference_mm2 = float(area(tested_mm)), float(area(reference_mm))
    overlap = jaccard(tested_mm, reference_mm)
    there, back = _distances(tested_mm, reference_mm), _distances(reference_mm, tested_mm)
    return Agreement(
        jaccard=overlap,
        dice=2 * overlap / (1 + overlap),
        hausdorff_mm=float(max(there.max(), back.max())),
        mean_distance_mm=float(there.mean() + back.mean()) / 2,
        paper_hausdorff_mm=float(there.max()),
        paper_mean_distance_mm=float(back.mean()),
        pad_pct=100 * abs(tested_mm2 - reference_mm2) / reference_mm2,
        area_bias_mm2=tested_mm2 - reference_mm2,
    )


def jaccard(a: np.ndarray, b: np.ndarray) -> float:
    points = np.concatenate([a, b])
    low, span = points.min(0), np.ptp(points, axis=0)
    first, second = (fill((each - low) / span * _RASTER - 0.5, (_RASTER, _RASTER)) for each in (a, b))
    return np.count_nonzero(first & second) / max(np.count_nonzero(first | second), 1)


def mean_iou(tested: np.ndarray, reference: np.ndarray) -> float:
    """The mean Jaccard over the classes of two label masks, the background among them."""
    counts = np.bincount((3 * reference + tested).ravel(), minlength=9).reshape(3, 3)
    union = counts.sum(0) + counts.sum(1) - counts.diagonal()
    return float(np.mean(counts.diagonal()[union > 0] / union[union > 0]))


def icc(ratings: np.ndarray) -> float | None:
    """ICC(2,1), the absolute agreement of single ratings, for a table of cases x raters."""
    cases, raters = ratings.shape
    if cases < 2 or not np.ptp(ratings):
        return None
    between_cases, between_raters = raters * ratings.mean(1).var(ddof=1), cases * ratings.mean(0).var(ddof=1)
    residual = ratings - ratings.mean(1, keepdims=True) - ratings.mean(0) + ratings.mean()
    error = (residual**2).sum() / ((cases - 1) * (raters - 1))
    spread = between_cases + (raters - 1) * error + raters * (between_raters - error) / cases
    return float((between_cases - error) / spread)


def limits_of_agreement(differences: np.ndarray) -> tuple[float, float, float]:
    """Bland and Altman's bias, with the limits below and above it."""
    bias, reach = float(differences.mean()), 1.96 * float(differences.std(ddof=1))
    return bias, bias - reach, bias + reach


def williams_index(values: np.ndarray, *, agreement: bool) -> tuple[float, float, float] | None:
    """The modified Williams index (Chalana and Kim 1997) and its 95% jackknife interval.

    `values` is observers x observers x cases, with the model first; only its upper triangle is read.
    They are disagreements, such as distances, unless `agreement` says that they are overlaps.
    """
    observers, _, cases = values.shape
    if observers < 3 or cases < 2:
        return None
    total = values.sum(-1, keepdims=True)
    means = np.concatenate([total / cases, (total - values) / (cases - 1)], axis=-1)
    pairs = list(combinations(range(observers), 2))
    if not all(means[pair].all() for pair in pairs):
        return None

    def closeness(among: Callable[[int], bool]) -> np.ndarray:
        return np.stack([means[pair] ** (1 if agreement else -1) for pair in pairs if among(pair[0])]).mean(0)

    index, *without_each = closeness(lambda first: first == 0) / closeness(lambda first: first > 0)
    error = np.sqrt((cases - 1) * np.var(without_each))
    return float(index), float(index - 1.96 * error), float(index + 1.96 * error)


def _distances(points_of: np.ndarray, to: np.ndarray) -> np.ndarray:
    """From points spread evenly along one contour to the nearest edge of another."""
    points, start = evenly_spaced(points_of, _POINTS) @ [1, 1j], to @ [1, 1j]
    edge, offset = np.roll(start, -1) - start, points[:, None] - start
    along = ((offset * edge.conj()).real / (np.abs(edge) ** 2 + 1e-18)).clip(0, 1)
    return np.abs(offset - along * edge).min(1)
