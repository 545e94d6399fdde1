"""Plots as data for the `chart` macro in templates/parts.html, which draws them as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

type Point = tuple[float, float | None]


@dataclass
class Chart:
    x_label: str
    y_label: str
    x_span: tuple[float, float]
    y_span: tuple[float, float]
    width: int = 1000
    height: int = 220
    picture: str = ""  # a URL, drawn behind all else
    lines: list[tuple[str, str]] = field(default_factory=list)  # a CSS class and SVG points
    dots: list[tuple[str, float, float]] = field(default_factory=list)
    bands: list[tuple[float, float]] = field(default_factory=list)  # left and width

    def __post_init__(self) -> None:
        self.x_span, self.y_span = ((a, b) if a != b else (a - 1, b + 1) for a, b in (self.x_span, self.y_span))

    def x(self, value: float) -> float:
        return round((value - self.x_span[0]) / (self.x_span[1] - self.x_span[0]) * self.width, 1)

    def y(self, value: float) -> float:
        return round((self.y_span[1] - value) / (self.y_span[1] - self.y_span[0]) * self.height, 1)

    def line(self, style: str, points: Iterable[Point]) -> None:
        """A point without a value breaks the line."""
        for known, run in groupby(points, lambda point: point[1] is not None):
            if known:
                self.lines.append((style, " ".join(f"{self.x(x)},{self.y(y or 0)}" for x, y in run)))

    def scatter(self, style: str, points: Iterable[tuple[float, float]]) -> None:
        self.dots += [(style, self.x(x), self.y(y)) for x, y in points]

    def shade(self, from_x: float, to_x: float) -> None:
        self.bands.append((self.x(from_x), round(self.x(to_x) - self.x(from_x), 1)))

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        return [(self.x(value), f"{value:g}") for value in _ticks(self.x_span, self.width // 90)]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(self.y(value), f"{value:g}") for value in _ticks(self.y_span, self.height // 40)]


def span_of(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """The range of some values, with a margin."""
    low, high = float(min(values)), float(max(values))
    return low - 0.08 * (high - low), high + 0.08 * (high - low)


def _ticks(span: tuple[float, float], most: int) -> list[float]:
    low, high = sorted(span)
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= most)
    return [round(k * step, 9) for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
