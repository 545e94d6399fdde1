"""Running the `polar` network on four views of each frame."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..vessel.contours import POINTS, centroid
from . import networks
from .card import Card
from .devices import Batcher, on_own_cores, place
from .networks.polar import border_radii, fold_normalisation
from .views import PolarView
from .voting import THINNEST_WALL_MM, Borders

_CPU_FRAMES = 4


class PolarPredictor:
    def __init__(self, model: Path, device: torch.device) -> None:
        self.grid = Card.read(model).recipe.polar_grid
        self.network = place(fold_normalisation(networks.load(model)["both"].eval()), device)
        self.in_batches = Batcher(self._forward, device)

    def views(self, blocks: Iterable[np.ndarray], catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Iterator[Borders]:
        return (self.block_views(block, catheter_mm, pixel_mm) for block in blocks)

    def block_views(self, block: np.ndarray, catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Borders:
        parts = (
            [block] if self.in_batches.device.type == "cuda" else np.array_split(block, -(-len(block) // _CPU_FRAMES))
        )
        return Borders.join(on_own_cores(lambda part: self._views(part, catheter_mm, pixel_mm), parts))

    def _views(self, block: np.ndarray, catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Borders:
        """About the catheter and then about the lumen found there, each as it is and mirrored."""
        found, centres = [], np.tile(catheter_mm, (len(block), 1))
        for _ in range(2):
            polar = np.stack([self.grid.resample(f, c, pixel_mm) for f, c in zip(block, centres, strict=True)])
            for view in (PolarView(centres[:, None]), PolarView(centres[:, None], mirrored=True)):
                radii, spreads, findings = self.in_batches(view.orient(polar, axis=1))
                radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_WALL_MM)
                nearest = np.arange(POINTS) * radii.shape[-1] // POINTS
                by_point = (view.orient(by_ray)[..., nearest] for by_ray in (spreads, findings))
                found.append((view.contours(radii), *by_point))
            centres = np.mean([centroid(contours[:, 0]) for contours, _, _ in found], axis=0)
        return Borders(*(np.stack(part, axis=1) for part in zip(*found, strict=True)))

    def _forward(self, batch: Tensor) -> list[Tensor]:
        output = self.network(batch.permute(0, 3, 1, 2).float())
        return [*border_radii(output.borders, self.grid.step_mm), output.findings.sigmoid()]
