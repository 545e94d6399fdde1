"""A coronary artery and what lies around it, as a function of position along it.

Lengths are in millimetres. A section is given along rays from a point inside its lumen.
"""

from dataclasses import dataclass

import numpy as np

from .noise import Drift

RAYS = 256
_ANGLE = np.arange(RAYS) * (2 * np.pi / RAYS)


def turn_between(a: np.ndarray, b: float) -> np.ndarray:
    """The smaller angle between two directions."""
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi)


@dataclass(frozen=True)
class Pool:
    """An elliptical blood pool: a side branch, or a vein beside the artery."""

    angle: float
    distance_mm: float
    along_mm: float
    across_mm: float
    branch: bool


@dataclass(frozen=True)
class Deposit:
    """An arc of calcium or of attenuating plaque. `depth` is the share of the wall in front of it."""

    cover: np.ndarray
    depth: float
    calcified: bool
    opacity: float


@dataclass(frozen=True)
class Section:
    z_mm: float
    lumen_mm: np.ndarray
    eem_mm: np.ndarray
    media_mm: np.ndarray
    deposits: list[Deposit]
    pools: list[Pool]
    stent_mm: np.ndarray | None


@dataclass(frozen=True)
class _Stretch:
    """Where along the artery something lies, with the random draws that shape it."""

    middle_mm: float
    reach_mm: float
    draws: np.ndarray

    def offset(self, z_mm: float) -> float:
        return (z_mm - self.middle_mm) / self.reach_mm


class Artery:
    """A random artery.

    `lesions` scales how common calcium, branches and stents are; 0 gives none. `uneven`, from 0 to 1, is how much
    the look of its wall changes on the way round.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        length_mm: float,
        *,
        radius_mm: float | None = None,
        burden: float | None = None,
        lesions: float = 1.0,
        uneven: float = 0.0,
    ) -> None:
        self.uneven = uneven
        self._radius_mm = radius_mm or rng.triangular(0.9, 2.0, 3.4)
        self._burden = burden or rng.triangular(0.02, 0.48, 0.88)
        self._eccentricity = rng.beta(1.8, 1.0)
        self._flatness = rng.uniform(-0.4, 1)
        self._remodelling = rng.uniform(-0.03, 0.12)
        self._roughness = rng.uniform(0.3, 1.4)
        self._thinnest_mm = rng.uniform(0.07, 0.22)
        self._media_mm = rng.uniform(0.07, 0.3)
        self._plaque_angle = rng.uniform(0, 2 * np.pi)
        self._oblique = (rng.uniform(0, np.pi), max(rng.uniform(-0.6, 0.15), 0))
        self._drift = Drift(rng, 28, 5, 30)
        self.tissue_seed = int(rng.integers(2**63))

        def scatter(every_mm: float, shortest_mm: float, longest_mm: float, rate: float) -> list[_Stretch]:
            count = rng.poisson(rate * (length_mm + 2 * longest_mm) / every_mm)
            middles = rng.uniform(-longest_mm, length_mm + longest_mm, count)
            return [_Stretch(z, rng.uniform(shortest_mm, longest_mm), rng.random(6)) for z in middles]

        self._deposits = scatter(5, 1, 3.5, lesions)
        self._branches = scatter(16, 1.2, 2.5, lesions)
        self._veins = scatter(12, 1.5, 8, 1)
        self._stents = scatter(170, 4, 10, lesions)

    def section(self, z_mm: float, burden_change: float = 0.0) -> Section:
        """The cut at `z_mm`. A change of burden moves the lumen and leaves the EEM where it is."""
        drift = self._drift(z_mm)
        plaque_angle = self._plaque_angle + 0.6 * drift[0]
        lumen, eem = self._borders(drift, plaque_angle)

        def here(stretches: list[_Stretch]) -> list[tuple[float, np.ndarray]]:
            return [(each.offset(z_mm), each.draws) for each in stretches if abs(each.offset(z_mm)) < 1]

        for offset, draws in here(self._deposits):
            lumen = _flatten(lumen, offset, draws, plaque_angle, min(2 * self._burden, 1))
        branches = [_branch(offset, draws, lumen, plaque_angle) for offset, draws in here(self._branches)]
        for branch in branches:
            lumen, eem = _open_into(branch, lumen, eem)
        deposits = [_deposit(offset, d, plaque_angle, eem - lumen) for offset, d in here(self._deposits)]
        lumen = np.minimum(np.sqrt(np.maximum(lumen**2 - burden_change * np.mean(eem**2), 0.3)), eem - 0.05)
        wall = eem - lumen
        media = np.minimum(self._media_mm * np.exp(0.25 * _waves(drift[22:28], 1) / 1.7), 0.6 * wall)
        stents = [lumen + np.minimum(d[0] ** 3 * 0.8, 0.6) * wall for _, d in here(self._stents)]
        return Section(
            z_mm,
            lumen,
            eem,
            media,
            deposits,
            branches + [_vein(offset, d, eem) for offset, d in here(self._veins)],
            stents[0] if stents else None,
        )

    def _borders(self, drift: np.ndarray, plaque_angle: float) -> tuple[np.ndarray, np.ndarray]:
        outer = self._radius_mm * np.exp(0.06 * drift[1])
        burden = np.clip(self._burden + 0.08 * drift[2], 0.03, 0.9)
        inner = max(outer * np.sqrt(1 - burden), 0.62)
        outer = max(outer, inner + self._thinnest_mm)
        shift = (outer - inner - self._thinnest_mm) * np.clip(self._eccentricity + 0.15 * drift[3], 0, 1.15)
        facing = np.cos(_ANGLE - plaque_angle)
        eem = shift * facing + np.sqrt(np.maximum(outer**2 - shift**2 * (1 - facing**2), 0.1))
        eem *= np.exp(0.03 * self._roughness * _waves(drift[4:10], 2, falloff=2))
        eem *= 1 + self._remodelling * min(shift, 0.8) * (2 * facing**2 - 1)
        lumen = inner * np.exp(0.045 * self._roughness * _waves(drift[10:22], 2, falloff=1.6))
        # Eccentric plaque flattens the lumen into a D.
        lumen *= 1 - max(self._flatness, 0) * min(shift, 0.6) * 0.3 * (2 * facing**2 - 1 + facing**3) / 1.5
        room = eem - self._thinnest_mm
        lumen = np.maximum(-np.logaddexp(-lumen / 0.04, -room / 0.04) * 0.04, 0.56)
        # A catheter that lies aslant cuts the vessel as an ellipse.
        oval = np.exp(self._oblique[1] * (1 + np.cos(2 * (_ANGLE - self._oblique[0]))))
        return lumen * oval, np.maximum(eem, lumen + self._thinnest_mm) * oval


def _waves(weights: np.ndarray, first: int, falloff: float = 0) -> np.ndarray:
    """A sum of harmonics around the vessel; `weights` holds a cosine's and a sine's for each."""
    order = first + np.arange(len(weights) // 2)[:, None]
    terms = weights[::2, None] * np.cos(order * _ANGLE) + weights[1::2, None] * np.sin(order * _ANGLE)
    return (terms * (first / order) ** falloff).sum(0)


def _deposit_angle(draws: np.ndarray, plaque_angle: float) -> float:
    return plaque_angle + 12 * (draws[1] - 0.5) ** 3


def _flatten(lumen_mm: np.ndarray, offset: float, draws: np.ndarray, plaque_angle: float, most: float) -> np.ndarray:
    """A plate of calcium cuts across the lumen as a chord, and may bulge into it."""
    angle = _deposit_angle(draws, plaque_angle)
    cut = most * max(draws[5] - 0.35, 0) * 0.75 * draws[0] ** 0.5 * (1 - offset**2)
    facing = np.cos(_ANGLE - angle).clip(0.05)
    chord = _along(lumen_mm, angle) * (1 - cut) / facing ** (0.7 + 0.6 * draws[2])
    flat = np.maximum(-np.logaddexp(-lumen_mm / 0.05, -chord / 0.05) * 0.05, np.minimum(lumen_mm, 0.56))
    return lumen_mm + min(20 * cut, 1) * (flat - lumen_mm)


def _deposit(offset: float, draws: np.ndarray, plaque_angle: float, wall_mm: np.ndarray) -> Deposit:
    half_arc = (0.12 + 1.9 * draws[0] ** 1.6) * np.sqrt(1 - offset**2)
    away = turn_between(_ANGLE, _deposit_angle(draws, plaque_angle))
    cover = np.clip((half_arc - away) / 0.12, 0, 1) * np.clip((wall_mm - 0.28 - 0.2 * draws[0]) / 0.12, 0, 1)
    return Deposit(cover, 0.65 * draws[2] ** 3, bool(draws[3] < 0.78), 0.35 + 0.9 * draws[4])


def _branch(offset: float, draws: np.ndarray, lumen_mm: np.ndarray, plaque_angle: float) -> Pool:
    angle = plaque_angle + np.pi + 4.5 * (draws[0] - 0.5)
    radius = (0.35 + 0.5 * draws[1]) * lumen_mm.mean() * min(1, 4 * (1 - abs(offset)) + 0.05)
    distance = _along(lumen_mm, angle) + radius * (1.1 + 1.3 * offset)
    return Pool(angle, distance, radius * (1 + 1.2 * draws[2] ** 2), radius, branch=True)


def _open_into(branch: Pool, lumen_mm: np.ndarray, eem_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a branch joins, the vessel swells towards it and there is no wall between the two."""
    outer_mm = _along(eem_mm, branch.angle)
    joined = np.clip((outer_mm - branch.distance_mm + branch.along_mm) / (0.8 * branch.along_mm), 0, 1)
    aside = turn_between(_ANGLE, branch.angle) * outer_mm / branch.across_mm
    swelling = 0.2 * joined * branch.across_mm * np.exp(-((aside / 1.5) ** 2))
    opened = 0.85 * joined * np.exp(-((aside / 0.9) ** 2)) * (eem_mm - lumen_mm).clip(max=0.8)
    return lumen_mm + swelling + opened, eem_mm + swelling


def _vein(offset: float, draws: np.ndarray, eem_mm: np.ndarray) -> Pool:
    angle = 2 * np.pi * draws[0] + offset * draws[4]
    radius = (0.12 + 1.0 * draws[1] ** 1.5) * np.sqrt(1 - offset**2) + 0.02
    distance = _along(eem_mm, angle) + radius + 0.1 + 1.2 * draws[2] ** 2
    return Pool(angle, distance, radius, radius * (1 + 1.5 * draws[3]), branch=False)


def _along(radii: np.ndarray, angle: float) -> float:
    return float(np.interp(angle, _ANGLE, radii, period=2 * np.pi))
