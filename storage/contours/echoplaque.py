"""echoPlaque's XML, which DeepIVUS reads and writes too. Its demographics and its frame rate are never read."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ...vessel.calibration import Calibration
from ...vessel.contours import area, centroid, evenly_spaced
from ...vessel.errors import UsageError
from ..entries import Border, Tracing

_TYPES: dict[str, Border] = {"L": "lumen", "V": "eem"}


def read_echoplaque(path: Path, count: int, shape: tuple[int, int]) -> dict[int, Tracing]:
    root = ElementTree.fromstring(path.read_bytes().lstrip())
    if root.find(".//{*}FrameState") is None:
        raise UsageError("it is not echoPlaque's XML, since it has no FrameState")
    frames, sizes = root.findall(".//{*}Fm"), {"Xdim": shape[1], "Ydim": shape[0]}
    if len(frames) != count:  # A file for a segment that was cut out may keep the whole pullback's count.
        sizes["NumberOfFrames"] = count
    for name, own in sizes.items():
        if (stated := _text(root, f".//{{*}}ImageState/{{*}}{name}")) and float(stated) != own:
            raise UsageError(f"it belongs to other pictures: its {name} is {stated}, and the pullback's is {own}")
    tracings = {}
    for frame in frames:
        number, borders = int(_text(frame, "{*}Num")), {}
        for contour in frame.iterfind("{*}Ctr"):
            points = [_point(each.text or "", number) for each in contour.iterfind("{*}p")]
            if (kind := _text(contour, "{*}Type").upper()) not in (*_TYPES, "S") and points:
                raise UsageError(f"frame {number + 1} has a contour of the unknown type {kind!r}")
            if points and (border := _TYPES.get(kind)):
                if border in borders or number in tracings:
                    raise UsageError(f"frame {number + 1} has two contours for one border")
                borders[border] = points
        if borders:
            tracings[number] = Tracing(**borders)
    return tracings


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _point(text: str, frame: int) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"frame {frame + 1} has the point {text.strip()[:40]!r}, which is not x,y") from None
    return x, y


def echoplaque_bytes(
    tracings: Mapping[int, Tracing], by_hand: set[int], count: int, shape: tuple[int, int], calibration: Calibration
) -> bytes:
    """DeepIVUS needs the elements in this order, and an `Fm` for every frame."""
    root = Element("AnalysisState")
    image = {"Xdim": shape[1], "Ydim": shape[0], "NumberOfFrames": count}
    _add(root, "ImageState", image | {"FirstFrameLoaded": 0, "LastFrameLoaded": count - 1, "Stride": 1})
    (x_mm, y_mm), fps = calibration.pixel_mm or (None, None), calibration.fps
    timing = {"AcqRateInFPS": fps, "FrameTimeInMs": fps and 1000 / fps, "PullbackSpeed": calibration.speed_mm_s}
    _add(root, "ImageCalibration", {"XCalibration": x_mm, "YCalibration": y_mm} | timing)
    frames = _add(root, "FrameState", {"ImageRelativePoints": "TRUE", "Xoffset": 0, "Yoffset": 0})
    for number in range(count):
        frame = _add(frames, "Fm", {"Num": number})
        for kind, border in _TYPES.items():
            if contour := getattr(tracings.get(number), border, None):
                points = _whole_pixels(np.array(contour))
                drawn = "T" if number in by_hand else "F"
                element = _add(frame, "Ctr", {"Npts": len(points) + 1, "Type": kind, "HandDrawn": drawn})
                for x, y in (*points, points[0]):
                    SubElement(element, "p").text = f"{x},{y}"
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _add(parent: Element, name: str, children: Mapping[str, object]) -> Element:
    element = SubElement(parent, name)
    for child, value in children.items():
        SubElement(element, child).text = None if value is None else str(value)
    return element


def _whole_pixels(contour: np.ndarray) -> list[list[int]]:
    """Of a few roundings that differ by a fraction of a pixel, the one that best keeps the area."""
    dense, centre = evenly_spaced(contour, 180), centroid(contour)
    radius = np.sqrt(area(contour) / np.pi)
    tries = np.round(centre + (dense - centre) * (1 + np.linspace(-0.15, 0.15, 15) / radius)[:, None, None])
    best = tries[np.abs(area(tries) - area(contour)).argmin()].astype(int)
    return best[(best != np.roll(best, 1, axis=0)).any(1)].tolist()
