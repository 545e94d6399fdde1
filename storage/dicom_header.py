"""The calibration and the trial labels in a DICOM header."""

import math
import re

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from ..vessel.calibration import Calibration
from ..vessel.errors import PullbackError
from .recording import Header, Labels

_FRAME_TIME, _FRAME_TIME_VECTOR = 0x00181063, 0x00181065
_BOSTON_SPEED = 0x000B1001
_CENTIMETRES, _TWO_D, _TISSUE = 3, 1, 1


def read_header(ds: Dataset, count: int) -> Header:
    region = _scan_region(ds)
    kind = _text(ds, "IVUSAcquisition").upper()
    fps, frame_steps = _timing(ds, count)
    start, stop = (_positive(ds, f"IVUSPullback{end}FrameNumber") for end in ("Start", "Stop"))
    if start and (start > count or (stop and 1 < stop <= start)):
        raise PullbackError(f"its header starts the pullback at frame {start:.0f}, at or after its end")
    beat_mm = _positive(ds, "IVUSGatedRate") if kind in ("", "GATED_PULLBACK") else None
    speed_mm_s = _positive(ds, "IVUSPullbackRate")
    if speed_mm_s is None and "boston" in _text(ds, "Manufacturer").lower():
        speed_mm_s = _positive(ds, _BOSTON_SPEED)
    calibration = Calibration(
        pixel_mm=_pixel_mm(ds, region),
        fps=fps,
        speed_mm_s=speed_mm_s,
        gated=kind == "GATED_PULLBACK" if kind else (True if beat_mm and not speed_mm_s else None),
        manual=kind in ("MANUAL_PULLBACK", "SELECTIVE"),
        beat_mm=beat_mm if kind or not speed_mm_s else None,
        frame_steps=frame_steps,
        r_waves_s=tuple(time / 1000 for time in _numbers(ds, "RWaveTimeVector")) or None,
        start_frame=int(start) - 1 if start else None,
        stop_frame=min(int(stop), count) - 1 if stop and stop > 1 else None,
    )
    labels = Labels(
        subject=_text(ds, "ClinicalTrialSubjectID"),
        visit=_text(ds, "ClinicalTrialTimePointID"),
        site=_text(ds, "ClinicalTrialSiteID"),
    )
    dates = (_text(ds, name)[:8] for name in ("AcquisitionDateTime", "AcquisitionDate", "StudyDate"))
    return Header(
        calibration,
        labels,
        console=f"{_text(ds, 'Manufacturer')} {_text(ds, 'ManufacturerModelName')}".strip(),
        acquired=next((date for date in dates if re.fullmatch(r"\d{8}", date)), ""),
        scan_px=_bounds(ds, region),
    )


def _scan_region(ds: Dataset) -> Dataset | None:
    """The cross-section among the regions. An ECG trace or a long view may come first, so take the squarest."""

    def shape(region: Dataset) -> tuple[float, int]:
        left, top, right, bottom = _bounds(ds, region) or (0, 0, ds.Columns - 1, ds.Rows - 1)
        width, height = right - left + 1, bottom - top + 1
        sides = (width * _delta(region, "X"), height * _delta(region, "Y"))
        return round(min(sides) / max(sides), 1), width * height

    scans = [
        region
        for region in ds.get("SequenceOfUltrasoundRegions") or []
        if region.get("RegionSpatialFormat") in (_TWO_D, None)
        and region.get("RegionDataType") in (_TISSUE, 0, None)
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and _delta(region, "X")
        and _delta(region, "Y")
    ]
    return max(scans, key=shape, default=None)


def _delta(region: Dataset, axis: str) -> float:
    return abs(next(iter(_numbers(region, f"PhysicalDelta{axis}")), 0))


def _bounds(ds: Dataset, region: Dataset | None) -> tuple[int, int, int, int] | None:
    if region is None:
        return None
    left, top, right, bottom = (
        int(_positive(region, f"RegionLocation{name}") or 0) for name in ("MinX0", "MinY0", "MaxX1", "MaxY1")
    )
    right, bottom = min(right, ds.Columns - 1), min(bottom, ds.Rows - 1)
    return (left, top, right, bottom) if right > left and bottom > top else None


def _pixel_mm(ds: Dataset, region: Dataset | None) -> tuple[float, float] | None:
    if region is not None:
        return round(10 * _delta(region, "X"), 12), round(10 * _delta(region, "Y"), 12)
    spacing = _numbers(ds, "PixelSpacing")  # between rows, then between columns
    return (spacing[-1], spacing[0]) if spacing and min(spacing) > 0 else None


def _timing(ds: Dataset, count: int) -> tuple[float | None, tuple[float, ...] | None]:
    """The frame rate and, if frames are uneven, each one's time in frames."""
    frame_ms, increments_ms = _positive(ds, _FRAME_TIME), np.array(_numbers(ds, _FRAME_TIME_VECTOR))
    pointed = _FRAME_TIME_VECTOR in _numbers(ds, "FrameIncrementPointer")
    if len(increments_ms) == count - 1 and increments_ms.all():  # Some writers leave out the first frame's 0.
        increments_ms = np.append(0, increments_ms)
    if count > 1 and len(increments_ms) > 1 and increments_ms.any() and (pointed or not frame_ms):
        if len(increments_ms) != count or increments_ms[1:].min() <= 0:
            raise PullbackError("its Frame Time Vector does not give every frame a later time than the last")
        times_ms = np.cumsum(increments_ms) - increments_ms[0]
        frame_ms = float(times_ms[-1]) / (count - 1)
        return 1000 / frame_ms, tuple((times_ms / frame_ms).tolist()) if np.ptp(increments_ms[1:]) else None
    return 1000 / frame_ms if frame_ms else _positive(ds, "CineRate"), None


def _text(ds: Dataset, name: str) -> str:
    return str(ds.get(name) or "").strip()


def _numbers(ds: Dataset, tag: str | int) -> list[float]:
    """An element's values; none if it is absent, empty or not numbers."""
    try:
        value = ds[tag].value
        if isinstance(value, bytes):  # a private element, in a file that does not state types
            value = np.frombuffer(value, "<f8")[0] if not value.isascii() or b"\0\0" in value else value.strip(b"\0")
        numbers = [float(each) for each in (value if isinstance(value, MultiValue | list) else [value])]
    except KeyError, TypeError, ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _positive(ds: Dataset, tag: str | int) -> float | None:
    return next((number for number in _numbers(ds, tag)[:1] if number > 0), None)
