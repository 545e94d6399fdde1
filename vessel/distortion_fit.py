"""Finding two visits' rotational distortion, by lining up the tissue around the vessel. docs/trials.md has the method.

Points and warps are as in `distortion`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from .contours import centroid, directions, to_radii
from .distortion import HARMONICS, unwarped, warped
from .grids import PolarGrid

_BEAMS, _SAMPLE_MM = 256, 0.04
_RAYS, _DEPTHS, _DEPTH_MM = 128, 24, 0.1  # the ring of tissue that is compared, outwards from the baseline's EEM
_BLURS = (2, 2, 1, 1, 0.5, 0.3, 0.3, 0.3)  # of each round of the fit, in rays
_STRIDE = 1.3  # Speckle adds to every slope, so a plain Gauss-Newton step falls short.
_DOUBT = (125, 2000)  # the cost of each harmonic, against the squared differences of the rings
_TILT_COST = 0.1  # the cost of a tilt, as a share of the misfit that it would cause
_LEAST_LIKENESS = 0.25  # Rings from different places in one vessel stay under this.


@dataclass(frozen=True)
class Section:
    """A gated frame as the fit sees it."""

    texture: np.ndarray  # beams x samples
    eem_mm: np.ndarray  # from the catheter

    @classmethod
    def of(
        cls, frame: np.ndarray, eem_mm: np.ndarray, catheter_mm: np.ndarray, pixel_mm: np.ndarray, reach_mm: float
    ) -> Self:
        """Shadows move with the catheter, so only what changes along a beam is kept, at an even contrast."""
        samples = int(reach_mm / _SAMPLE_MM) - 2
        beams = PolarGrid(_BEAMS, samples, samples * _SAMPLE_MM).resample(frame, catheter_mm, pixel_mm)
        beams = cv2.GaussianBlur(beams.astype(np.float32), (0, 0), 1.6, sigmaY=1)
        beams -= cv2.GaussianBlur(beams, (0, 1), 0.3 / _SAMPLE_MM)
        power = cv2.blur(beams**2, (21, 15))
        return cls(beams / np.sqrt(power + 0.3 * power.mean() + 1e-3), eem_mm - catheter_mm)


def find_warps(baseline: Sequence[Section], later: Sequence[Section], turn_deg: np.ndarray) -> np.ndarray:
    """Each visit's warp: those that best line up the tissue around the vessel, in sections matched one to one.

    Each pair of sections may also shift, turn, tilt and swell, so that none of these is taken for distortion.
    Both warps are 0 if the tissue does not line up even then.
    """
    ring = _Ring(baseline)
    turn = np.exp(1j * np.radians(turn_deg))[:, None, None].astype(np.complex64)
    poses, warps = np.zeros((len(baseline), 4), np.complex64), np.zeros((2, len(HARMONICS)), complex)
    poses[:, 0] = np.array([centroid(each.eem_mm) for each in later]) @ [1, 1j] / turn.ravel()
    poses[:, 1] = 1
    first, likeness = _sampled(baseline, ring.points), np.zeros(len(baseline))
    for blur in _BLURS:
        true = unwarped(ring.points, warps[0])
        x = true - ring.centres
        motions = [np.ones_like(x), x, x.conj(), x / (np.abs(x) ** 2 + 0.1)]  # shift; turn and scale; tilt; swell
        placed = np.einsum("sm,msrd->srd", poses, motions)
        shown = warped(turn * placed, warps[1])
        slope, misfit, likeness = ring.compare(first, _sampled(later, shown), blur)
        effects = [slope * motion.conj() for motion in motions]
        effects += _effects(slope, ring.points, poses[:, 1, None, None] * true) + _effects(slope, shown, -placed)
        weights = (likeness.clip(0) / max(blur, 1)) ** 2
        pose_steps, warp_steps = _steps(np.stack(effects, -1), misfit, weights, poses, warps)
        poses += _STRIDE * pose_steps
        warps += _STRIDE * warp_steps
    return warps * (np.median(likeness) >= _LEAST_LIKENESS)


class _Ring:
    """Sections x rays x depths of points around the baseline's EEM."""

    def __init__(self, sections: Sequence[Section]) -> None:
        eems = np.stack([each.eem_mm for each in sections])
        centres = centroid(eems)
        smooth = np.fft.irfft(np.fft.rfft(to_radii(eems, centres, _RAYS))[:, :4], _RAYS)
        self.radii = (smooth[..., None].clip(0.5) + _DEPTH_MM * np.arange(_DEPTHS)).astype(np.float32)
        self.outwards = (directions(_RAYS) @ [1, 1j]).astype(np.complex64)[:, None]
        self.centres = (centres @ [1, 1j]).astype(np.complex64)[:, None, None]
        self.points = self.centres + self.radii * self.outwards

    def compare(self, first: np.ndarray, second: np.ndarray, blur: float) -> list[np.ndarray]:
        """The slope of two samplings' texture, their difference, and the likeness of each pair of sections."""
        seen = first[1] * second[1]
        a, b = (
            cv2.GaussianBlur(each[0].reshape(-1, _DEPTHS), (0, 0), 0.7 * blur, sigmaY=blur).reshape(seen.shape)
            for each in (first, second)
        )
        a, b = (each / np.sqrt(_mean(each**2, seen) + 1e-6) for each in (a, b))
        both = (a + b) / 2
        around = (np.roll(both, -1, 1) - np.roll(both, 1, 1)) * (_RAYS / 4 / np.pi) / self.radii
        slope = seen * self.outwards * (np.gradient(both, _DEPTH_MM, axis=2) + 1j * around)
        # Any two vessels have a wall in common, so that is no sign of the same tissue.
        own_a, own_b = (each - _mean(each, seen, axis=1) for each in (a, b))
        likeness = _mean(own_a * own_b, seen) / np.sqrt(_mean(own_a**2, seen) * _mean(own_b**2, seen) + 1e-6)
        return [slope, a - b, likeness.ravel()]


def _mean(values: np.ndarray, seen: np.ndarray, axis: int | tuple[int, int] = (1, 2)) -> np.ndarray:
    return (values * seen).sum(axis, keepdims=True) / (seen.sum(axis, keepdims=True) + 1e-6)


def _sampled(sections: Sequence[Section], points: np.ndarray) -> np.ndarray:
    """The texture at the points, and how well each is seen: 1, falling to 0 near the scan's edge."""
    samples, beams = np.abs(points) / _SAMPLE_MM - 0.5, np.angle(points) * (_BEAMS / 2 / np.pi)
    found = [
        cv2.remap(each.texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        for each, x, y in zip(sections, samples, beams, strict=True)
    ]
    room = (sections[0].texture.shape[1] - samples) / 5
    return np.stack([found * (room > 0), (room - 1).clip(0, 1)])


def _effects(slope: np.ndarray, shown: np.ndarray, lever: np.ndarray) -> list[np.ndarray]:
    """How the misfit answers to each harmonic of a warp, which swings a point about the catheter on its `lever`."""
    across, direction = (slope * lever.conj()).imag, shown / (np.abs(shown) + 1e-9)
    return [across * direction**order for order in HARMONICS]


def _steps(
    effects: np.ndarray, misfit: np.ndarray, weights: np.ndarray, poses: np.ndarray, warps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares for each pair's own pose and the warps that all share. A complex unknown is two real ones."""
    columns = np.concatenate([effects.view(np.float32), misfit[..., None]], -1).reshape(len(poses), misfit[0].size, -1)
    normal, own, tilt = (columns.mT @ columns).astype(float), 2 * poses.shape[1], [4, 5]
    cost = _TILT_COST * normal[:, tilt, tilt].mean(1, keepdims=True)
    normal[:, tilt, tilt] += cost
    normal[:, tilt, -1] -= cost * poses.view(np.float32)[:, tilt]
    follows = np.linalg.solve(normal[:, :own, :own] + np.eye(own), normal[:, :own, own:])
    shared = np.tensordot(weights, normal[:, own:-1, own:] - normal[:, own:-1, :own] @ follows, 1)
    doubt = np.diag(np.repeat([*_DOUBT, *_DOUBT], 2))
    step = np.linalg.solve(shared[:, :-1] + doubt, shared[:, -1] - doubt @ warps.ravel().view(float))
    return (follows[..., -1] - follows[..., :-1] @ step).view(complex), step.view(complex).reshape(warps.shape)
