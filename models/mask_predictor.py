"""Running the networks that draw masks on one view of each frame, or on the paper's ten."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..vessel.contours import POINTS, along_rays, centroid, from_radii
from ..vessel.findings import Finding
from . import networks
from .card import SCREEN, Card, encoders_of
from .coding import network_input, to_cover
from .devices import Batcher, place
from .polar_predictor import PolarPredictor
from .regions import choose_region, trace
from .views import TURNS
from .voting import Borders

_Before = dict[tuple[int, int], np.ndarray]  # the last contour of each view and border


class MaskPredictor:
    """These networks see only borders, so the polar network stored with them finds shadows, stents and the rest."""

    def __init__(self, model: Path, device: torch.device) -> None:
        self.recipe, encoders = Card.read(model).recipe, encoders_of(model)
        self.networks = place(networks.load(model).eval(), device)
        self.in_batches = Batcher(self._forward, device)
        self.screen = PolarPredictor(model / SCREEN, device)
        self.screen_channels = 3 * encoders.index(encoders_of(model / SCREEN)[0]) + np.arange(3)

    def views(self, blocks: Iterable[np.ndarray], catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Iterator[Borders]:
        before: _Before = {}
        for block in blocks:
            screened = self.screen.block_views(block.take(self.screen_channels, -1), catheter_mm, pixel_mm)
            for k, frame in enumerate(block.take(range(3 * len(self.recipe.encoders)), -1)):
                contours, spreads, seen = self._frame_views(frame, catheter_mm, pixel_mm, before)
                findings = np.stack([_findings_about(screened[k], centre) for centre in centroid(contours[:, 1])])
                findings[~seen, Finding.NO_VESSEL.row] = 1
                yield Borders(contours[None], spreads[None], findings[None])

    def _frame_views(
        self, frame: np.ndarray, centre_mm: np.ndarray, pixel_mm: np.ndarray, before: _Before
    ) -> list[np.ndarray]:
        """Each view's contours, their spreads, and whether it found both. Half are about the vessel's centre."""
        turns, found = TURNS if self.recipe.ten_views else TURNS[:1], []
        for _ in range(1 + self.recipe.ten_views):
            image = self.recipe.square_grid.resample(frame, centre_mm, pixel_mm)
            (covers,) = self.in_batches(np.stack([turn.apply(image) for turn in turns]))
            for turn, cover in zip(turns, covers, strict=True):
                shares = turn.undo(cover)
                found.append([self._border(shares[..., k], centre_mm, before, (len(found), k)) for k in range(2)])
            centre_mm = centroid(found[0][1][0])
        contours, spreads, seen = (np.array([[border[k] for border in view] for view in found]) for k in range(3))
        return [contours, spreads, seen.all(1)]

    def _border(
        self, cover: np.ndarray, centre_mm: np.ndarray, before: _Before, key: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        grid = self.recipe.square_grid
        last = grid.to_px(before[key], centre_mm) if self.recipe.temporal_constraint and key in before else None
        region = choose_region(cover > 0.5, last)
        if region is None:
            return from_radii(np.full(POINTS, 0.01), centre_mm), np.ones(POINTS), False
        contour_px, spread_px = trace(cover, region)
        before[key] = grid.to_mm(contour_px, centre_mm)
        return before[key], spread_px * grid.step_mm, True

    def _forward(self, batch: Tensor) -> list[Tensor]:
        outputs = [network(network_input(self.recipe, name, batch)) for name, network in self.networks.items()]
        lumen, eem = (to_cover(self.recipe, outputs[k]) for k in (0, -1))
        return [torch.stack([lumen[:, 0], eem[:, 1]], -1)]


def _findings_about(screened: Borders, centre_mm: np.ndarray) -> np.ndarray:
    pairs = zip(screened.findings, screened.contours_mm[:, 1], strict=True)
    return np.mean([along_rays(found, eem, centre_mm, POINTS) for found, eem in pairs], axis=0)
