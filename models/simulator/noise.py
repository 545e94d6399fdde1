"""Random fields. Large ones are made once and cut from at random, which is far faster than drawing them."""

import math
from functools import cache

import cv2
import numpy as np


class Drift:
    """Independent smooth functions of one variable, each with zero mean and unit variance."""

    def __init__(self, rng: np.random.Generator, count: int, shortest: float, longest: float) -> None:
        self._frequency = 2 * np.pi / rng.uniform(shortest, longest, (count, 4))
        self._phase = rng.uniform(0, 2 * np.pi, (count, 4))

    def __call__(self, at: float) -> np.ndarray:
        return np.sin(self._frequency * at + self._phase).sum(1) / np.sqrt(2)


def scatterers(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Complex white noise of unit power."""
    row, column = rng.integers(0, 512, 2)
    return _white()[row : row + shape[0], column : column + shape[1]]


def texture(x: np.ndarray, y: np.ndarray, z: float) -> np.ndarray:
    """A cloudy field of unit variance. It repeats every 256 units of x and y, and is new after each unit of z."""
    slab, blend = divmod(float(z), 1)
    near, far = (
        cv2.remap(_clouds(), x + k * 97.4 % 256, y + k * 158.2 % 256, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        for k in (slab, slab + 1)
    )
    return near * math.cos(blend * math.pi / 2) + far * math.sin(blend * math.pi / 2)


@cache
def _white() -> np.ndarray:
    parts = np.random.default_rng(0).standard_normal((1024, 1024, 2), np.float32) * 0.5**0.5
    return parts.view(np.complex64)[..., 0]


@cache
def _clouds() -> np.ndarray:
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(256), np.fft.fftfreq(256)))
    spectrum = np.fft.fft2(np.random.default_rng(1).standard_normal((256, 256)))
    clouds = np.fft.ifft2(spectrum * np.exp(-((frequency / 0.15) ** 2)) / (frequency + 0.03)).real
    return (clouds / clouds.std()).astype(np.float32)
