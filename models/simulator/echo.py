"""How strongly a section of artery echoes, as seen from the catheter, in the console's display units."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...vessel.contours import directions
from .anatomy import RAYS, Section, turn_between
from .console import BEAMS, SAMPLES, Console
from .noise import texture

# Echo strength changes slowly from beam to beam, so it is worked out on every second one.
LINES = BEAMS // 2
_LINE_ANGLE = (np.arange(LINES) * (2 * np.pi / LINES)).astype(np.float32)[:, None]


@dataclass(frozen=True)
class Echo:
    level: np.ndarray  # lines x samples
    blood: np.ndarray  # the share of each sample that is flowing blood
    loss: np.ndarray  # how much of the level is lost to shadows


class Tissue:
    """The look of one patient's tissues on one console. `rng` draws what stays the same at every visit."""

    def __init__(self, rng: np.random.Generator, visit: np.random.Generator, console: Console, uneven: float) -> None:
        self.console, self.uneven = console, uneven
        draw = rng.uniform
        self.origin = [*draw(0, 256, 4).tolist(), *visit.uniform(0, 256, 4).tolist()]
        self.grain = draw(5, 14)
        self.pericardium = (draw(0, 7), draw(0.7, 2.5), draw(-0.4, 0.1)) if rng.random() < 0.3 else None
        self.wire = visit.uniform([0, 0.05, 0.05, 0.1], [7, 0.5, 0.2, 0.7]).tolist()
        self.wire_arc = max(visit.uniform(-4, 4), 1)  # a wide beam smears the wire's echo, and not its shadow
        self.wire_haze = visit.uniform(-0.2, 0.35)
        self.adventitia = draw(0.66, 1.08)
        self.plaque = max(self.adventitia - rng.triangular(0, 0.33, 0.68), 0.24 + 0.08 * console.frequency)
        brightest = min(self.plaque + 0.06, self.adventitia - 0.25, 0.62)
        if console.frequency < 0.2:
            self.blood = draw(-0.1, min(self.plaque - 0.1, 0.3))
        else:
            self.blood = rng.triangular(0, brightest * console.frequency**0.4 * 0.99, brightest)
        self.media = min(self.plaque, self.adventitia - 0.12) - draw(-0.03, 0.2 + 0.2 * console.frequency)
        self.intima = draw(-0.05, 0.22)
        self.intima_mm = draw(0.04, 0.2)
        self.core = draw(-0.22, 0.08)
        self.rim = draw(0, 0.18)
        self.rim_mm = draw(0.15, 0.6)
        self.fade = draw(0.15, 0.6)
        self.fade_mm = draw(0.7, 2.5)
        self.edge_mm = draw(0.03, 0.2)
        self.patchy_plaque, self.patchy_outside = draw(0.02, 0.12), draw(0.03, 0.15)
        self.patchy_blood, self.layers = draw(0, 0.07), draw(0.01, 0.08)
        self.blood_slope = draw(-0.06, 0.07 + 0.07 * console.frequency)
        self.stasis = draw(0.1, 0.3) * (rng.random() < 0.2)
        self.obliquity = draw(0, 0.6)
        self.depth_slope = draw(-0.075, 0.015)
        self.absorption = draw(0, 0.12)
        self.lobes = draw(0, 0.11)
        self.calcium = draw(0.68, 1.15)
        self.calcium_mm = draw(0.06, 0.24)
        self.tail_mm = draw(0.05, 0.9)
        self.rubble = draw(0.05, 0.25)
        self.reverberation = draw(0.2, 0.7) * (rng.random() < 0.45)
        self.struts = int(rng.integers(7, 16))
        self.guide_mm = draw(0.68, 1.05)
        self.softness = max(draw(-1, 0.7), 0)  # The guide's soft tip hardly echoes, and only dims what is behind it.
        self.streaks = draw(0, 0.12)

    def echo(self, section: Section, catheter_mm: np.ndarray, *, in_guide: bool, in_aorta: bool) -> Echo:
        depth = self.console.depth_mm
        along = directions(LINES).astype(np.float32)
        x, y = (along[:, k, None] * depth + float(catheter_mm[k]) for k in range(2))
        radius, angle = cv2.cartToPolar(x, y)
        ray = (angle * (RAYS / (2 * np.pi)) + 0.5).astype(np.intp) % RAYS
        past_lumen = radius - _at(section.lumen_mm + 9 * in_aorta, ray)
        past_eem = radius - _at(section.eem_mm + 9 * in_aorta, ray)
        o, z = self.origin, section.z_mm
        clouds = texture(x * self.grain + o[0], y * self.grain + o[1], z / 2)
        layers = texture(ray.astype(np.float32) * 0.2 + o[2], past_eem * 28 + o[3], z / 1.5)

        level = self._wall(section, ray, past_lumen, past_eem, clouds, layers)
        level -= self.obliquity * (1 - np.cos(angle - _LINE_ANGLE)).clip(0, 0.5)
        blood = 1 - _step(past_lumen, 0.03)
        level, blood = self._surroundings(section, x, y, level, blood, past_eem, clouds)
        flowing = self.blood + self.blood_slope * (depth.clip(0, 2.5) - 1)
        swirl = texture(x * 6 + o[4], y * 6 + o[5], z * 2)
        level += blood * (flowing + self.patchy_blood * swirl - self.stasis * _step(swirl - 0.8, 0.6) - level)
        level += self.depth_slope * (depth - 1.5) - self.absorption * self._through(1 - blood).clip(0, 2)
        level += self.lobes * texture(along[:, :1] * 5 + o[6], along[:, 1:] * 5 + o[7], z / 4)

        # Fibrous sheets around the vessel echo as thin bright arcs.
        level += self.streaks * 2 * (layers - 1).clip(0) * _step(past_eem - 0.2, 0.2) * (1 - blood)
        loss, bright = self._deposits(section, ray, past_lumen, past_eem, clouds, layers)
        for extra_loss, extra_bright in self._devices(section, catheter_mm, radius, angle, ray, in_guide):
            loss, bright = loss + extra_loss, np.maximum(bright, extra_bright)
        level = np.maximum(level - loss, bright)
        level[:, depth < self.console.catheter_mm] = -0.2
        for ring_mm, width_mm, strength, wobble_mm, phase in self.console.ring_down.tolist():
            wobble = np.sin(_LINE_ANGLE + phase)
            ring = strength + 0.1 * wobble - 0.25 * ((depth - ring_mm - wobble_mm * wobble) / width_mm) ** 2
            blood = blood * (ring < level)
            level = np.maximum(level, ring)
        return Echo(level, blood, loss)

    def _wall(
        self,
        section: Section,
        ray: np.ndarray,
        past_lumen: np.ndarray,
        past_eem: np.ndarray,
        clouds: np.ndarray,
        layers: np.ndarray,
    ) -> np.ndarray:
        into, beyond = past_lumen.clip(0), past_eem.clip(0)
        plaque = self.plaque + self.patchy_plaque * clouds + 0.6 * self.layers * layers
        plaque += self.intima * np.exp(-((into / self.intima_mm) ** 2)) + self.core * _step(into - 0.5, 0.6)
        media = self.media + 0.04 * clouds + 0.03 * layers
        outside = self.adventitia + self.rim * (np.exp(-beyond / self.rim_mm) - 0.4) + self.layers * layers
        outside += self.fade * (np.exp(-beyond / self.fade_mm) - 1)
        outside -= self.patchy_outside * clouds * (0.4 + beyond).clip(0, 1.2)
        if self.uneven:
            # Plaque is fibrous on one side and soft on another, the media shows only in places, and dark
            # sheets in the plaque and around the vessel look like it.
            x, y = (4 * directions(RAYS).T[..., None]).astype(np.float32)
            fibrous, faint = (texture(x + o, y + o, section.z_mm / 4)[:, 0] for o in self.origin[:2])
            sheets = texture(ray.astype(np.float32) * 0.1 + self.origin[3], past_eem * 22, section.z_mm / 2)
            sheets = self.uneven * 0.35 * (sheets - 0.8).clip(0, 1) * _step(np.abs(past_eem) - 0.2, 0.1)
            plaque += self.uneven * _at(0.08 + 0.14 * fibrous.clip(-1.5, 1.5), ray) - 0.6 * sheets
            media += self.uneven * _at(0.07 + 0.19 * faint.clip(-1.5, 1.5), ray)
            outside -= sheets + self.uneven * 0.12 * _step(beyond - 0.5, 0.8)
        level = plaque + _step(past_eem + _at(section.media_mm, ray), 0.08) * (np.minimum(media, plaque) - plaque)
        return level + _step(past_eem, self.edge_mm) * (outside - level)

    def _surroundings(
        self,
        section: Section,
        x: np.ndarray,
        y: np.ndarray,
        level: np.ndarray,
        blood: np.ndarray,
        past_eem: np.ndarray,
        clouds: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.pericardium:
            angle, gap_mm, contrast = self.pericardium
            past = _turned(x, y, angle)[0] - float(section.eem_mm.max() + gap_mm) + 0.1 * clouds
            level = level + 0.35 * np.exp(-((past / 0.15) ** 2)) + contrast * _step(past, 0.3)
        for pool in section.pools:
            u, v = _turned(x, y, pool.angle)
            reach = np.hypot((u - float(pool.distance_mm)) / float(pool.along_mm), v / float(pool.across_mm))
            past = (reach - 1) * float(pool.across_mm)
            if pool.branch:
                level = level + (1 - _step(past - 0.1, 0.08)) * (np.minimum(level, self.plaque) - level)
                blood = np.maximum(blood, 1 - _step(past, 0.05))
            else:
                inside = (1 - _step(past + 0.08 * clouds, 0.2)) * _step(past_eem - 0.12, 0.1)
                level = level + inside * (np.minimum(level, self.blood + 0.12 * np.cos(pool.angle * 9)) - level)
        return level.astype(np.float32), blood

    def _deposits(
        self,
        section: Section,
        ray: np.ndarray,
        past_lumen: np.ndarray,
        past_eem: np.ndarray,
        clouds: np.ndarray,
        layers: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """What calcium and attenuating plaque take from the echoes behind them, and their own echoes."""
        loss = np.zeros((LINES, SAMPLES), np.float32)
        bright = loss - 1
        for deposit in section.deposits:
            front = past_lumen - float(deposit.depth) * (past_lumen - past_eem) - 0.04 * (1 + clouds).clip(0)
            body = _at(deposit.cover, ray) * (front > 0) * (past_eem < -0.05)
            strength = np.maximum.accumulate(body, axis=1)
            behind_mm = self._through(strength > 0.3)
            if deposit.calcified:
                face = self.calcium + self.rubble * 0.6 * (clouds + layers)
                face -= 0.55 * (behind_mm - self.calcium_mm).clip(0) / self.tail_mm
                face -= 0.25 * _step(behind_mm - self.calcium_mm, 0.1)
                # The pulse bounces between calcium and catheter, and shows again at twice the depth.
                again = (2 * behind_mm - self.console.depth_mm - self.calcium_mm) / self.calcium_mm
                face = np.maximum(face, self.reverberation + 0.05 * clouds - 0.3 * again**2)
                bright = np.maximum(bright, np.where(behind_mm > 0, face - (1 - strength) - loss, -1))
            onset_mm = self.calcium_mm if deposit.calcified else 0.4 + 0.5 * self.tail_mm
            loss += float(deposit.opacity) * strength * (behind_mm / onset_mm).clip(0, 1)
        return cv2.blur(loss, (1, 1 + 2 * int(3 - 2.5 * self.console.frequency))), bright

    def _devices(
        self,
        section: Section,
        catheter_mm: np.ndarray,
        radius: np.ndarray,
        angle: np.ndarray,
        ray: np.ndarray,
        in_guide: bool,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The shadow and the echo of the guide wire, a stent and the guide catheter."""
        depth, found = self.console.depth_mm, []
        if self.console.wire:
            heading, gap_mm, half_width, opacity = self.wire
            heading += 0.5 * float(np.sin(section.z_mm / 3))
            line = int(heading % (2 * np.pi) / (2 * np.pi) * LINES)
            wall_mm = depth[np.argmax(radius[line] > section.lumen_mm[ray[line]])]
            at_mm = float(max(min(self.console.catheter_mm + gap_mm, wall_mm - 0.1), self.console.catheter_mm))
            aside = (turn_between(_LINE_ANGLE, heading) / half_width) ** 2
            past = depth - at_mm
            tail = self.calcium - np.where(past < 0, -12 * past, past * (1.2 + 0.5 / self.tail_mm))
            shadow = opacity * np.exp(-(aside**2) / 3) + max(self.wire_haze, 0) * np.exp(-aside / 12)
            found.append(
                (shadow * _step(past, 0.2), tail - 0.35 * aside / self.wire_arc**2 - 0.1 * self.wire_arc + 0.1)
            )
        if section.stent_mm is not None:
            phase = angle * self.struts + 1.5 * np.sin(3 * angle + section.z_mm * 4)
            off = ((radius - _at(section.stent_mm, ray) - 0.04) / 0.06) ** 2 + 3 * (1 - np.cos(phase))
            found.append((0.2 * np.maximum.accumulate(off < 0.7, axis=1), self.calcium + 0.15 - 0.3 * off))
        if in_guide:
            slack = float(self.guide_mm - self.console.catheter_mm) * 0.8
            past = depth - self.guide_mm - slack * np.cos(_LINE_ANGLE - float(catheter_mm[0]) * 20)
            lit = self.calcium - self.softness - 2 * self.rubble * (1 + np.cos(2 * _LINE_ANGLE + self.wire[0]))
            rings = [lit - 0.3 * k - 0.3 * ((past - k * self.calcium_mm) / 0.05) ** 2 for k in range(3)]
            rings.append(lit - 0.45 - 0.3 * ((2 * past - depth) / 0.07) ** 2)
            found.append(((0.35 + self.tail_mm) * _step(past, 0.1), np.maximum.reduce(rings)))
        return [(loss.astype(np.float32), bright.astype(np.float32)) for loss, bright in found]

    def _through(self, share: np.ndarray) -> np.ndarray:
        """How far each beam has travelled through something, in millimetres."""
        return np.cumsum(share, axis=1, dtype=np.float32) * float(self.console.sample_mm)


def _at(values: np.ndarray, ray: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).take(ray)


def _step(distance: np.ndarray, width: float) -> np.ndarray:
    return (distance / width + 0.5).clip(0, 1)


def _turned(x: np.ndarray, y: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin
