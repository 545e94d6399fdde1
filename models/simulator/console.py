"""A catheter and its console: from echo strength to a grey picture.

Echo strength is in display units, 0 for black and 1 for white, on a grid of beams x samples.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .noise import scatterers

BEAMS, SAMPLES = 384, 256


@dataclass(frozen=True)
class Console:
    size_px: int
    field_mm: float  # the radius of the scan
    frequency: float  # 0 is 20 MHz and 1 is 60 MHz
    catheter_mm: float
    blank_mm: float  # the radius of the disc that the console paints over the catheter
    pulse_mm: float
    beam_rad: float
    range_db: float
    gamma: float
    smoothing: float
    noise_floor: float
    ring_down: np.ndarray  # rows of radius_mm, width_mm, level, wobble_mm, angle
    wire: bool
    distortion: np.ndarray  # the error of each beam's angle, in beams

    @classmethod
    def random(
        cls, rng: np.random.Generator, *, size_px: int | None = None, frequency: float | None = None
    ) -> "Console":
        if frequency is None:
            frequency = float(np.clip(rng.uniform(-0.35, 1.1), 0, 1))
        rotating = frequency > 0.15
        catheter_mm = rng.uniform(0.36, 0.52) if rotating else rng.uniform(0.45, 0.58)
        rings = [
            [rng.uniform(0.25, catheter_mm + 0.15), rng.uniform(0.015, 0.05), rng.uniform(0.3, 1.1)]
            for _ in range(rng.integers(0, 4))
        ]
        if rng.random() < 0.3:
            rings.append([catheter_mm + rng.uniform(0, 0.15), rng.uniform(0.08, 0.2), rng.uniform(0.3, 1)])
        turn = np.arange(BEAMS) / BEAMS
        uneven = rng.normal(0, 5) * np.sin(2 * np.pi * (turn + rng.random()))
        seam = rng.normal(0, 2) * ((turn + rng.random()) % 1 - 0.5)
        return cls(
            size_px=size_px or int(rng.choice([256, 288, 320, 384, 384, 480, 512])),
            field_mm=rng.uniform(4, 6) if rng.random() < 0.9 else rng.uniform(6, 8),
            frequency=frequency,
            catheter_mm=catheter_mm,
            blank_mm=rng.uniform(0.2, 0.45) if rng.random() < 0.35 else catheter_mm + rng.uniform(0, 0.17),
            pulse_mm=(0.04 - 0.028 * frequency) * rng.uniform(0.7, 1.35),
            beam_rad=(0.052 - 0.038 * frequency**0.6) * rng.uniform(0.65, 1.35),
            range_db=rng.uniform(30, 52) + frequency * rng.uniform(0, 18),
            gamma=float(np.exp(rng.normal(0.12, 0.22))),
            smoothing=rng.uniform(0, 1.3),
            noise_floor=rng.uniform(-0.25, 0.1) + frequency * rng.uniform(0, 0.15),
            ring_down=np.array([[*r, rng.uniform(0, 0.1), rng.uniform(0, 7)] for r in rings]).reshape(-1, 5),
            wire=rotating and rng.random() < 0.8,
            distortion=(uneven + seam) * rotating,
        )

    @property
    def pixel_mm(self) -> float:
        return 2 * self.field_mm / self.size_px

    @property
    def sample_mm(self) -> float:
        return self.field_mm / SAMPLES

    @cached_property
    def depth_mm(self) -> np.ndarray:
        return ((np.arange(SAMPLES) + 0.5) * self.sample_mm).astype(np.float32)

    def amplitude(self, level: np.ndarray) -> np.ndarray:
        return np.exp(level * float(self.range_db * np.log(10) / 20))

    def picture(self, field: np.ndarray, turn_rad: float, rng: np.random.Generator) -> np.ndarray:
        """The 8-bit frame that a complex field of scatterers gives, turned about the catheter."""
        pulse, beam = self.pulse_mm / self.sample_mm, self.beam_rad * BEAMS / (2 * np.pi)
        along, across = (_unit_power_kernel(sigma) for sigma in (pulse, beam))
        margin = len(across) // 2
        wrapped = np.concatenate([field[-margin:], field, field[:margin]])
        parts = cv2.sepFilter2D(wrapped.view(np.float32).reshape(-1, SAMPLES, 2), -1, along, across)
        signal = parts.view(np.complex64)[margin:-margin, :, 0]
        signal += scatterers(rng, (BEAMS, SAMPLES)) * self._noise
        power = signal.real**2 + signal.imag**2
        if self.smoothing > 0.4:
            power = cv2.GaussianBlur(power, (0, 0), self.smoothing * 0.7, sigmaY=self.smoothing)
        level = np.log(power + 1e-6) * float(10 / np.log(10) / self.range_db)
        grey = cv2.LUT((level.clip(0, 1) * 255).astype(np.uint8), self._grey_map)

        beam_map, sample_map, blank = self._scan_maps
        shown = np.concatenate([grey, grey, grey[:2]])
        shift = float(-turn_rad / (2 * np.pi) % 1 * BEAMS)
        frame = cv2.remap(shown, sample_map, beam_map + shift, cv2.INTER_LINEAR)
        frame[blank] = 0
        return frame

    @cached_property
    def _noise(self) -> np.ndarray:
        """Depth gain lifts the receiver's noise along with the echoes."""
        return self.amplitude(self.noise_floor + 0.025 * (self.depth_mm - 3))

    @cached_property
    def _grey_map(self) -> np.ndarray:
        return np.round(np.linspace(0, 1, 256) ** self.gamma * 255).astype(np.uint8)

    @cached_property
    def _scan_maps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        axis = (np.arange(self.size_px, dtype=np.float32) - (self.size_px - 1) / 2) * float(self.pixel_mm)
        radius, angle = cv2.cartToPolar(*np.meshgrid(axis, axis))
        # An echo starts at its surface and peaks later; readers trace that leading edge.
        sample = (radius - float(0.8 * self.pulse_mm)) / float(self.sample_mm) - 0.5
        return angle * (BEAMS / (2 * np.pi)), sample, (radius < self.blank_mm) | (radius > self.field_mm)


def _unit_power_kernel(sigma: float) -> np.ndarray:
    kernel = cv2.getGaussianKernel(2 * int(2.5 * sigma + 1) + 1, sigma, cv2.CV_32F)
    return kernel / np.linalg.norm(kernel)
