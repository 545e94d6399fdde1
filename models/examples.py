"""Labelled frames to train on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .encoders import key_frames, visual_persistence
from .simulator.anatomy import Artery
from .simulator.console import Console
from .simulator.pullback import Protocol, Pullback


@dataclass(frozen=True)
class Example:
    """An encoded frame with its borders. Findings are given for each point of the EEM."""

    encoded: np.ndarray
    pixel_mm: np.ndarray
    catheter_mm: np.ndarray
    lumen_mm: np.ndarray
    eem_mm: np.ndarray
    findings: np.ndarray


def simulated_examples(seed: int) -> Iterator[Example]:
    """An endless stream, each from another patient and console. Over half lack neighbours, as gated input does."""
    rng = np.random.default_rng(seed)
    while True:
        gated = rng.random() < 0.6
        protocol = Protocol(
            frames=1 if gated else 5,
            fps=rng.choice([12, 16, 30, 30, 60]),
            speed_mm_s=rng.choice([0.5, 1.0]),
            heart_rate_bpm=rng.uniform(45, 110),
            in_guide=rng.random() < 0.025,
            in_aorta=rng.random() < 0.015,
        )
        console = Console.random(rng)
        frames = list(Pullback(rng, Artery(rng, 1), console, protocol))
        middle = len(frames) // 2
        truth, pixel_mm = frames[middle], np.full(2, console.pixel_mm)
        yield Example(
            visual_persistence([frames[k].image for k in key_frames(middle, len(frames), gated=gated)]),
            pixel_mm,
            pixel_mm * (console.size_px - 1) / 2,
            truth.lumen_px * pixel_mm,
            truth.eem_px * pixel_mm,
            truth.findings,
        )
