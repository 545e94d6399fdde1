"""A catheter drawn back through a beating artery."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...vessel.contours import directions, from_radii
from ...vessel.findings import Finding
from .anatomy import RAYS, Artery, Section, turn_between
from .console import BEAMS, SAMPLES, Console
from .echo import LINES, Echo, Tissue
from .noise import Drift, scatterers

_HIDING_LOSS = 0.38  # in display units: behind this much shadow a reader no longer sees the EEM


@dataclass(frozen=True)
class Frame:
    """A grey picture and the truth about it. Findings are given for each point of the EEM."""

    image: np.ndarray
    lumen_px: np.ndarray
    eem_px: np.ndarray
    findings: np.ndarray


@dataclass(frozen=True)
class Protocol:
    """How a pullback is recorded."""

    frames: int
    fps: float = 30.0
    speed_mm_s: float = 0.5
    heart_rate_bpm: float = 70.0
    irregularity: float = 0.03  # the spread of beat lengths, as a share of their mean
    drift: float = 0.0  # by what share the heart rate rises from the first beat to the last
    ectopic: float = 0.0  # the share of beats that come early, each followed by a pause
    start_mm: float = 0.0
    stretch: float = 0.0  # by what share the catheter covers more vessel than the motor says
    still_s: tuple[float, float] = (0.0, 0.0)  # how long the catheter stands at the start and at the end
    gain: float = 0.0  # in display units
    burden_change: float = 0.0
    in_guide: bool = False
    in_aorta: bool = False


class Pullback:
    """One visit's recording of an artery. Iterating gives its frames, the same ones each time."""

    def __init__(self, rng: np.random.Generator, artery: Artery, console: Console, protocol: Protocol) -> None:
        self.artery, self.console, self.protocol = artery, console, protocol
        self.tissue = Tissue(np.random.default_rng(artery.tissue_seed), rng, console, artery.uneven)
        beat_s = 60 / protocol.heart_rate_bpm
        beats = int(1.5 * protocol.frames / protocol.fps / beat_s) + 4
        lengths_s = beat_s * np.exp(rng.normal(0, protocol.irregularity, beats))
        lengths_s /= 1 + protocol.drift * np.minimum(1.5 * np.arange(beats) / beats, 1)
        early_s = 0.3 * lengths_s * (rng.random(beats) < protocol.ectopic)
        lengths_s += np.roll(early_s, 1) - early_s
        self._r_waves_s = np.cumsum(lengths_s) - lengths_s[0] - rng.uniform(0, beat_s)
        self._sway_mm = rng.normal(0, 0.13, (2, 2))
        self._slide_mm, self._twist_rad = rng.uniform(0.2, 1.2), rng.normal(0, 0.12)
        self._dilation = rng.uniform(0.01, 0.05)
        self._seat = (rng.uniform(0, 2 * np.pi), rng.uniform(0.1, 1.25))
        self._turn_rad = rng.uniform(0, 2 * np.pi)
        self._drift = Drift(rng, 3, 8, 40)
        self._coherence_mm = rng.uniform(0.06, 0.3)
        self._stillness = rng.uniform(0.8, 0.99)
        self._seed = rng.integers(2**63)

    @property
    def r_waves_s(self) -> np.ndarray:
        times = self._r_waves_s
        return times[(times >= 0) & (times <= (self.protocol.frames - 1) / self.protocol.fps)]

    def travelled_mm(self, time_s: float) -> float:
        """Where along the artery the catheter is, apart from its sliding with each beat."""
        p = self.protocol
        moving_s = min(max(time_s, p.still_s[0]), p.frames / p.fps - p.still_s[1]) - p.still_s[0]
        return p.start_mm + p.speed_mm_s * (1 + p.stretch) * moving_s

    def __iter__(self) -> Iterator[Frame]:
        rng = np.random.default_rng(self._seed)
        console, protocol, shape = self.console, self.protocol, (BEAMS, SAMPLES)
        fixed, before = scatterers(rng, shape), None
        lines = (np.arange(BEAMS) + console.distortion) / 2
        sample_map, line_map = np.meshgrid(np.arange(SAMPLES, dtype=np.float32), lines.astype(np.float32))
        for index in range(protocol.frames):
            section, catheter_mm, turn_rad = self._pose(index / protocol.fps)
            place = np.append(catheter_mm, section.z_mm)
            moved = 0 if before is None else np.linalg.norm(place - before) / self._coherence_mm
            # Tissue keeps its speckle as long as it stays in the beam; blood never does.
            kept = float(self._stillness * np.exp(-(moved**2) / 2))
            fixed, before = kept * fixed + (1 - kept**2) ** 0.5 * scatterers(rng, shape), place
            echo = self.tissue.echo(section, catheter_mm, in_guide=protocol.in_guide, in_aorta=protocol.in_aorta)
            strength = console.amplitude(echo.level + protocol.gain)
            still, flowing = (
                cv2.remap(strength * share, sample_map, line_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
                for share in (1 - echo.blood, echo.blood)
            )
            image = console.picture(fixed * still, scatterers(rng, shape) * flowing, turn_rad, rng)
            lumen, eem = (from_radii(radii, -catheter_mm) for radii in (section.lumen_mm, section.eem_mm))
            findings = self._findings(section, echo, eem)
            yield Frame(image, self._shown(lumen, turn_rad), self._shown(eem, turn_rad), findings)

    def _pose(self, time_s: float) -> tuple[Section, np.ndarray, float]:
        """The section in the beam, where in it the catheter lies, and how far the picture is turned."""
        phase = np.interp(time_s, self._r_waves_s, np.arange(len(self._r_waves_s))) % 1
        # The vessel rests at the R wave and pauses, more briefly, at the end of systole.
        cycle = np.pi * (phase + 0.1 * np.sin(np.pi * phase) ** 2)
        squeeze, loop = np.sin(cycle) ** 3, np.sin(cycle) ** 3 * np.cos(cycle)
        travelled_mm = self.travelled_mm(time_s)
        section = self.artery.section(travelled_mm + self._slide_mm * squeeze, self.protocol.burden_change)
        grown = self._dilation * squeeze * section.lumen_mm
        section = replace(section, lumen_mm=section.lumen_mm + grown, eem_mm=section.eem_mm + 0.7 * grown)

        drift = self._drift(travelled_mm)
        heading, reach = self._seat[0] + 0.5 * drift[0], self._seat[1] + 0.15 * drift[1]
        room = np.maximum(section.lumen_mm - self.console.catheter_mm, 0.01)
        wanted = reach * room.mean() * np.array([np.cos(heading), np.sin(heading)])
        wanted += self._sway_mm @ [squeeze, loop]
        catheter_mm = wanted / max(1, (directions(RAYS) @ wanted / room).max())
        return section, catheter_mm, self._turn_rad + 0.15 * drift[2] + self._twist_rad * squeeze

    def _shown(self, contour_mm: np.ndarray, turn_rad: float) -> np.ndarray:
        """Where a contour around the catheter appears in the picture, rotational distortion and all."""
        beam = np.arange(BEAMS) * (2 * np.pi / BEAMS)
        error = self.console.distortion * (2 * np.pi / BEAMS)
        point = contour_mm @ [1, 1j]
        point = point * np.exp(1j * (turn_rad - np.interp(np.angle(point), beam + error, error, period=2 * np.pi)))
        return np.stack([point.real, point.imag], -1) / self.console.pixel_mm + (self.console.size_px - 1) / 2

    def _findings(self, section: Section, echo: Echo, eem_mm: np.ndarray) -> np.ndarray:
        found = np.zeros((len(Finding), RAYS), bool)
        point = eem_mm @ [1, 1j]
        line = np.round(np.angle(point) / (2 * np.pi) * LINES).astype(int) % LINES
        sample = ((np.abs(point) + 0.2) / self.console.sample_mm).astype(int).clip(0, SAMPLES - 1)
        found[Finding.SHADOW.row] = echo.loss[line, sample] > _HIDING_LOSS
        for pool in section.pools:
            if pool.branch:
                aside = turn_between(np.arange(RAYS) * (2 * np.pi / RAYS), pool.angle)
                u, v = section.eem_mm * np.cos(aside) - pool.distance_mm, section.eem_mm * np.sin(aside)
                found[Finding.SIDE_BRANCH.row] |= np.hypot(u / pool.along_mm, v / pool.across_mm) < 1
        found[Finding.STENT.row] = section.stent_mm is not None
        if self.protocol.in_guide or self.protocol.in_aorta:
            found[:] = False
            found[(Finding.GUIDE_CATHETER if self.protocol.in_guide else Finding.NO_VESSEL).row] = True
        return found
