"""Pictures of a pullback for people: cross-sections and long views."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..storage.arrays import open_frames
from ..vessel.contours import evenly_spaced
from ..vessel.grids import SquareGrid
from .analysis import Frame
from .stages import Plan

MOST_COLUMNS = 500  # of a long view
_CUT_PX, _SECTION_PX = 256, 360


def jpeg(image: np.ndarray, quality: int = 80) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(image)).decode()}"


@dataclass(frozen=True)
class Section:
    """The scan as a square picture, with its borders as SVG points in a box from -1 to 1."""

    url: str
    borders: dict[str, str]


def section(plan: Plan, frame: Frame, image: np.ndarray) -> Section:
    reach_mm = plan.radius_mm
    square = SquareGrid(_SECTION_PX, reach_mm).resample(image, plan.catheter_mm, plan.pixel_mm)
    borders = {
        name: " ".join(
            f"{x:.3f},{y:.3f}" for x, y in (evenly_spaced(px, 64) * plan.pixel_mm - plan.catheter_mm) / reach_mm
        )
        for name, px in (("lumen", frame.lumen_px), ("eem", frame.eem_px))
        if px is not None
    }
    return Section(data_url(square), borders)


def small_scans(plan: Plan, frames: Sequence[int]) -> np.ndarray:
    """The scan of each frame as a small square, from which long views are cut."""
    grid, images = SquareGrid(_CUT_PX, plan.radius_mm), open_frames(plan.pullback.frames).each(frames)
    return np.stack([grid.resample(image, plan.catheter_mm, plan.pixel_mm) for image in images])


def cuts(scans: np.ndarray, angles_deg: Sequence[float]) -> np.ndarray:
    """A long view: one column for each scan, cut through the catheter. At 0 degrees the cut runs down."""
    middle = (_CUT_PX - 1) / 2
    x, y = (
        (middle + (np.arange(_CUT_PX) - middle)[:, None] * _heading(np.array(angles_deg))[:, None]).round().astype(int)
    )
    return scans[np.arange(len(scans)), y, x]


def crossings_mm(plan: Plan, contour_px: np.ndarray | None, angle_deg: float) -> tuple[float, float] | None:
    """Where a contour crosses the cut, as distances from the catheter, the upper one first."""
    if contour_px is None:
        return None
    offset, heading = contour_px * plan.pixel_mm - plan.catheter_mm, _heading(angle_deg)
    along, aside = offset @ heading, offset @ [heading[1], -heading[0]]
    next_along, next_aside = np.roll(along, -1), np.roll(aside, -1)
    at = (aside > 0) != (next_aside > 0)
    found = along[at] + (next_along - along)[at] * aside[at] / (aside - next_aside)[at]
    return (float(found.min()), float(found.max())) if at.any() else None


def spread_columns(columns: np.ndarray, at: Sequence[float], span: tuple[float, float], width: int) -> np.ndarray:
    """Lay a long view's columns out by position, black where the pullback has none."""
    wanted = np.linspace(*span, width)
    index = np.interp(wanted, at, np.arange(len(at)), left=-9, right=-9).astype(np.float32)
    return cv2.remap(columns, *np.meshgrid(index, np.arange(len(columns), dtype=np.float32)), cv2.INTER_LINEAR)


def _heading(angle_deg: float | np.ndarray) -> np.ndarray:
    return np.array([-np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg))])
