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
    blood_grain: float  # blood moves on between beams, so its speckle is this much narrower than tissue's
    range_db: float
    gamma: float
    smoothing: float
    noise_floor: float
    ring_down: np.ndarray  # rows of radius_mm, width_mm, level, wobble_mm, angle
    wire: bool
    disc_grey: int
    tick_mm: float | None
    jpeg_quality: int | None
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
        if rotating and rng.random() < 0.3:  # the sheath's echo, heard a second time
            rings.append([2 * catheter_mm + rng.uniform(-0.1, 0.3), rng.uniform(0.015, 0.03), rng.uniform(0.1, 0.5)])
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
            blood_grain=min(rng.uniform(0.25, 1.3), 1) if rotating else rng.uniform(0.7, 1),
            range_db=rng.uniform(28, 52) + frequency * rng.uniform(0, 18),
            gamma=float(np.exp(rng.normal(0.12, 0.22))),
            smoothing=rng.uniform(-0.6, 1.3),
            noise_floor=rng.uniform(-0.25, 0.1) + frequency * rng.uniform(0, 0.15),
            ring_down=np.array([[*r, rng.uniform(0, 0.1), rng.uniform(0, 7)] for r in rings]).reshape(-1, 5),
            wire=rotating and rng.random() < 0.8,
            disc_grey=int(rng.integers(256) * (rng.random() < 0.15)),
            tick_mm=1.0 if rng.random() < 0.15 else None,
            jpeg_quality=int(rng.integers(50, 95)) if rng.random() < 0.15 else None,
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

    def picture(self, tissue: np.ndarray, blood: np.ndarray, turn_rad: float, rng: np.random.Generator) -> np.ndarray:
        """The 8-bit frame that two complex fields of scatterers give, turned about the catheter."""
        signal = self._heard(tissue, self.beam_rad) + self._heard(blood, self.beam_rad * self.blood_grain)
        signal += scatterers(rng, (BEAMS, SAMPLES)) * self._noise
        power = signal.real**2 + signal.imag**2
        if self.smoothing > 0.4:
            power = cv2.GaussianBlur(power, (0, 0), self.smoothing * 0.7, sigmaY=self.smoothing)
        level = np.log(power + 1e-6) * float(10 / np.log(10) / self.range_db)
        grey = cv2.LUT((level.clip(0, 1) * 255).astype(np.uint8), self._grey_map)

        beam_map, sample_map, drawn, drawing = self._scan_maps
        shown = np.concatenate([grey, grey, grey[:2]])
        shift = float(-turn_rad / (2 * np.pi) % 1 * BEAMS)
        frame = cv2.remap(shown, sample_map, beam_map + shift, cv2.INTER_LINEAR)
        np.copyto(frame, drawing, where=drawn)
        if self.jpeg_quality:
            data = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])[1]
            return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))
        return frame

    def _heard(self, field: np.ndarray, beam_rad: float) -> np.ndarray:
        """A field blurred by the pulse and the beam."""
        along, across = map(_unit_power_kernel, (self.pulse_mm / self.sample_mm, beam_rad * BEAMS / (2 * np.pi)))
        margin = len(across) // 2
        wrapped = np.concatenate([field[-margin:], field, field[:margin]])
        parts = cv2.sepFilter2D(wrapped.view(np.float32).reshape(-1, SAMPLES, 2), -1, along, across)
        return parts.view(np.complex64)[margin:-margin, :, 0]

    @cached_property
    def _noise(self) -> np.ndarray:
        """Depth gain lifts the receiver's noise along with the echoes."""
        return self.amplitude(self.noise_floor + 0.025 * (self.depth_mm - 3))

    @cached_property
    def _grey_map(self) -> np.ndarray:
        return np.round(np.linspace(0, 1, 256) ** self.gamma * 255).astype(np.uint8)

    @cached_property
    def _scan_maps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's beam and sample; where the console draws over the scan, and what."""
        axis = (np.arange(self.size_px, dtype=np.float32) - (self.size_px - 1) / 2) * float(self.pixel_mm)
        radius, angle = cv2.cartToPolar(*np.meshgrid(axis, axis))
        # An echo starts at its surface and peaks later. Readers trace where it has risen most of the way.
        sample = (radius - float(0.3 * self.pulse_mm)) / float(self.sample_mm) - 0.5
        drawn, drawing = radius < self.blank_mm, np.zeros(radius.shape, np.uint8)
        drawing[drawn] = self.disc_grey
        if self.tick_mm:
            marked = np.abs((axis + self.tick_mm / 2) % self.tick_mm - self.tick_mm / 2) < 0.04
            ticks = marked & (np.abs(axis) < 0.04)[:, None]
            drawing[(ticks | ticks.T) & ~drawn] = 230
        return angle * (BEAMS / (2 * np.pi)), sample, drawn | (drawing > 0) | (radius > self.field_mm), drawing


def _unit_power_kernel(sigma: float) -> np.ndarray:
    kernel = cv2.getGaussianKernel(2 * int(2.5 * sigma + 1) + 1, sigma, cv2.CV_32F)
    return kernel / np.linalg.norm(kernel)
