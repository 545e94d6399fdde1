"""HolOrama's JSON and its older AIVUS form. The points are the knots of a periodic cubic spline."""

import json
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from ...vessel.contours import evenly_spaced
from ...vessel.errors import UsageError
from ..entries import BORDERS, Points, Tracing

_MARKS: dict[str, Any] = {"calcium": "calcium", "branch": "side_branch"}
_MEASUREMENTS = dict.fromkeys(("area", "circumference", "major_axis", "minor_axis", "elliptic_ratio"))
_KNOTS, _POINTS = 48, 192


def read_holorama(path: Path, count: int) -> dict[int, Tracing]:
    content = json.loads(path.read_bytes())
    frames = _older_form(content) if "lumen" in content else _current_form(content)
    if not frames:
        raise UsageError("it is not HolOrama's JSON, since it has no frames")
    if "gating_signal" in content and set(frames) == set(range(len(frames))) and len(frames) != count:
        raise UsageError(f"it belongs to other pictures: it has {len(frames)} frames, and the pullback has {count}")
    tracings = {}
    for number, contours in frames.items():
        if any(len(contours.get(border, ())) > 1 for border in BORDERS):
            raise UsageError(f"frame {number + 1} has two contours for one border")
        if borders := {border: _through(contours[border][0], number) for border in BORDERS if contours.get(border)}:
            marks = [mark for name, mark in _MARKS.items() if contours.get(name)]
            tracings[number] = Tracing(borders.get("lumen"), borders.get("eem"), marks)
    return tracings


def _current_form(content: dict[str, Any]) -> dict[int, dict[str, list[Any]]]:
    def contours(frame: dict[str, Any], name: str) -> list[Any]:
        return [each for each in (frame.get(name) or {}).get("contours") or () if each and each[0]]

    frames = {int(key): frame for key, frame in content.items() if key.strip().isdigit()}
    return {k: {name: contours(frame, name) for name in (*BORDERS, *_MARKS)} for k, frame in frames.items()}


def _older_form(content: dict[str, Any]) -> dict[int, dict[str, list[Any]]]:
    """The last knot stands for the first, and stays behind when a reader drags that one."""
    frames: dict[int, dict[str, list[Any]]] = {}
    for name in (*BORDERS, *_MARKS):
        for number, (x, y) in enumerate(zip(*content.get(name) or ((), ()), strict=True)):
            frames.setdefault(number, {})[name] = [[x[:-1], y[:-1]]] if x else []
    return frames


def _through(xy: list[list[float]], frame: int) -> Points:
    """A polygon through ten knots would lose 6% of the area."""
    if len(xy) != 2 or len(xy[0]) != len(xy[1]):
        raise UsageError(f"frame {frame + 1} has a contour whose x and y do not pair up")
    knots = np.array(xy, float).T
    if not np.isfinite(knots).all():
        raise UsageError(f"frame {frame + 1} has a point that is not a number")
    # The first knot may be repeated last, at times rounded to another pixel.
    if len(knots) > 3 and np.hypot(*(knots[0] - knots[-1])) < min(2, np.hypot(*np.diff(knots, axis=0).T).mean() / 4):
        knots = knots[:-1]
    knots = knots[(knots != np.roll(knots, 1, axis=0)).any(1)]
    if len(knots) < 3:
        raise UsageError(f"frame {frame + 1} has a contour of fewer than three points")
    closed = np.concatenate([knots, knots[:1]])
    along = np.append(0, np.cumsum(np.hypot(*np.diff(closed, axis=0).T)))
    points = CubicSpline(along, closed, bc_type="periodic")(np.linspace(0, along[-1], _POINTS, endpoint=False))
    return points.round(3).tolist()


def holorama_bytes(tracings: Mapping[int, Tracing], gated: Container[int], count: int) -> bytes:
    def border(points: Points | None) -> dict[str, Any]:
        contours = [evenly_spaced(np.array(points), _KNOTS).T.round(3).tolist()] if points else []
        return {"contours": contours, "measurements": _MEASUREMENTS}

    frames = {
        str(number): {"phase": "D" if number in gated else "-"}
        | {name: border(getattr(tracings.get(number), name, None)) for name in BORDERS}
        for number in range(count)
    }
    return json.dumps(frames | {"gating_signal": {}}).encode()
