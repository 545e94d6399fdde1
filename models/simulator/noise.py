"""Random fields. Large ones are made once and cut from at random, which is far faster than drawing them."""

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


def texture(x: np.ndarray, y: np.ndarray, phase: float) -> np.ndarray:
    """A cloudy field of unit variance that repeats every 256 units and changes as `phase` turns."""
    pair = cv2.remap(_clouds(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return pair[..., 0] * float(np.cos(phase)) + pair[..., 1] * float(np.sin(phase))


@cache
def _white() -> np.ndarray:
    parts = np.random.default_rng(0).standard_normal((1024, 1024, 2), np.float32) * 0.5**0.5
    return parts.view(np.complex64)[..., 0]


@cache
def _clouds() -> np.ndarray:
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(256), np.fft.fftfreq(256)))
    spectrum = np.fft.fft2(np.random.default_rng(1).standard_normal((2, 256, 256)))
    clouds = np.fft.ifft2(spectrum * np.exp(-((frequency / 0.15) ** 2)) / (frequency + 0.03)).real
    return np.ascontiguousarray((clouds / clouds.std()).transpose(1, 2, 0), np.float32)
