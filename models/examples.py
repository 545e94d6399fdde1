"""Labelled frames to train on and to score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import cv2
import numpy as np

from ..vessel.findings import Finding
from .encoders import key_frames
from .simulator.anatomy import Artery
from .simulator.console import Console
from .simulator.pullback import Protocol, Pullback
from .simulator.strangers import stranger


@dataclass(frozen=True)
class Example:
    """Five consecutive frames, and the borders of the middle one.

    Findings are given for each point of the EEM, and are NaN where nobody looked for them.
    """

    frames: list[np.ndarray]
    pixel_mm: np.ndarray
    catheter_mm: np.ndarray
    lumen_mm: np.ndarray
    eem_mm: np.ndarray
    findings: np.ndarray


def example_of(pullback: Pullback) -> Example:
    """The middle frame of a simulated pullback of five frames, or its only one."""
    frames, console = list(pullback), pullback.console
    middle, pixel_mm = len(frames) // 2, np.full(2, console.pixel_mm)
    truth = frames[middle]
    return Example(
        [frames[k].image for k in key_frames(middle, len(frames), gated=False)],
        pixel_mm,
        pixel_mm * (console.size_px - 1) / 2,
        truth.lumen_px * pixel_mm,
        truth.eem_px * pixel_mm,
        truth.findings,
    )


def random_protocol(rng: np.random.Generator) -> Protocol:
    """Half of the examples lack neighbours, as gated input does."""
    return Protocol(
        frames=1 if rng.random() < 0.5 else 5,
        fps=float(rng.choice([12, 16, 30, 30, 60])),
        speed_mm_s=rng.choice([0.5, 1.0]),
        heart_rate_bpm=rng.uniform(45, 110),
    )


def simulated_examples(seed: int, *, vessels_only: bool = False) -> Iterator[Example]:
    """An endless stream, each from another patient and console. A few show no vessel to trace."""
    rng = np.random.default_rng(seed)
    while True:
        odd = 1 if vessels_only else rng.random()
        protocol = replace(random_protocol(rng), in_guide=odd < 0.025, in_aorta=0.025 <= odd < 0.035)
        example = example_of(_often_hard(rng, protocol))
        if protocol.frames > 1 and rng.random() < 0.5:
            example = replace(example, frames=_shaken(example, rng))
        if rng.random() < 0.3:
            example = replace(example, frames=_filtered(example.frames, rng))
        yield _unknown(example, rng) if 0.035 <= odd < 0.055 else example


def _often_hard(rng: np.random.Generator, protocol: Protocol) -> Pullback:
    """Two rare kinds of lumen hold much of the error, so some pullbacks are the worst of several in one such way."""
    chance = rng.random()
    if chance > 0.45:
        return _random_pullback(rng, protocol)
    hardship, draws = (_blood_like_plaque, 4) if chance > 0.15 else (_plaque_in_noise, 12)
    return max((_random_pullback(rng, protocol) for _ in range(draws)), key=hardship)


def _random_pullback(rng: np.random.Generator, protocol: Protocol) -> Pullback:
    return Pullback(rng, Artery(rng, 1, uneven=max(rng.uniform(-0.4, 1), 0)), Console.random(rng), protocol)


def _blood_like_plaque(pullback: Pullback) -> float:
    return pullback.tissue.blood - pullback.tissue.plaque


def _plaque_in_noise(pullback: Pullback) -> float:
    tissue = pullback.tissue
    return pullback.console.noise_floor - (tissue.plaque + tissue.core + tissue.depth_slope - tissue.absorption / 2)


def _shaken(example: Example, rng: np.random.Generator) -> list[np.ndarray]:
    """Real pictures wobble from frame to frame, so tissue may lose its speckle as blood does.

    A model that has not seen this takes plaque for blood at a low frame rate. Some exports repeat frames, too.
    """
    if rng.random() < 0.1:
        return [example.frames[k] for k in (1, 1, 2, 2, 3)]
    path = np.cumsum(rng.normal(0, rng.uniform(0.5, 3.5), (5, 3)), axis=0) * [1, 0.012, 0.012]
    centre_px, size, shaken = example.catheter_mm / example.pixel_mm, example.frames[0].shape[::-1], []
    for frame, (turn_deg, *shift_mm) in zip(example.frames, path - path[2], strict=True):
        matrix = cv2.getRotationMatrix2D(centre_px.tolist(), turn_deg, 1)
        matrix[:, 2] += shift_mm / example.pixel_mm
        shaken.append(cv2.warpAffine(frame, matrix, size, flags=cv2.INTER_NEAREST))  # Blending would blur speckle.
    return shaken


def _filtered(frames: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Consoles smooth, sharpen or despeckle a finished picture, or let the one before linger in it."""
    kind, amount, blur_px = rng.integers(3), rng.uniform(-1.5, 1), rng.uniform(0.7, 2)
    match kind:
        case 0:
            return [cv2.addWeighted(f, 1 - amount, cv2.GaussianBlur(f, (0, 0), blur_px), amount, 0) for f in frames]
        case 1:
            return [cv2.medianBlur(frame, 3 if amount < 0 else 5) for frame in frames]
        case _:
            lag = rng.uniform(0.1, 0.4)
            return list(accumulate(frames, lambda before, frame: cv2.addWeighted(before, lag, frame, 1 - lag, 0)))


def _unknown(example: Example, rng: np.random.Generator) -> Example:
    """Something other than IVUS, or IVUS at a scale that is wrong several times over."""
    findings = np.zeros_like(example.findings)
    findings[Finding.NO_VESSEL.row] = True
    if rng.random() < 0.6:
        frames = [stranger(rng, len(example.frames[0])) for _ in range(rng.choice([1, 5]))]
        return replace(example, frames=frames * (5 // len(frames)), findings=findings)
    wrong = rng.uniform(2.5, 6) ** rng.choice([-1, 1])
    scaled = (example.pixel_mm, example.catheter_mm, example.lumen_mm, example.eem_mm)
    return Example(example.frames, *(part * wrong for part in scaled), findings=findings)
