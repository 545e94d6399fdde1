"""Running the `polar` network on four views of each frame."""

from collections.abc import Callable, Iterable, Iterator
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
        """A CPU's cores each take a few frames all the way. A GPU takes them all, and the cores only resample."""
        if self.in_batches.device.type == "cuda":
            return self._views(block, catheter_mm, pixel_mm, on_own_cores)
        parts = np.array_split(block, -(-len(block) // _CPU_FRAMES))
        return Borders.join(on_own_cores(lambda part: self._views(part, catheter_mm, pixel_mm, map), parts))

    def _views(self, block: np.ndarray, catheter_mm: np.ndarray, pixel_mm: np.ndarray, mapped: Callable) -> Borders:
        """About the catheter and then about the lumen found there, each as it is and mirrored."""
        found, centres = [], np.tile(catheter_mm, (len(block), 1))
        for _ in range(2):
            pairs = list(zip(block, centres, strict=True))
            polar = np.stack([*mapped(lambda pair: self.grid.resample(pair[0], pair[1], pixel_mm), pairs)])
            views = PolarView(centres[:, None]), PolarView(centres[:, None], mirrored=True)
            both = self.in_batches(np.concatenate([view.orient(polar, axis=1) for view in views]))
            for view, radii, spreads, findings in zip(views, *(np.split(part, 2) for part in both), strict=True):
                radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_WALL_MM)
                nearest = np.arange(POINTS) * radii.shape[-1] // POINTS
                by_point = (view.orient(by_ray)[..., nearest] for by_ray in (spreads, findings))
                found.append((view.contours(radii), *by_point))
            centres = np.mean([centroid(contours[:, 0]) for contours, _, _ in found], axis=0)
        return Borders(*(np.stack(part, axis=1) for part in zip(*found, strict=True)))

    def _forward(self, batch: Tensor) -> list[Tensor]:
        output = self.network(batch.permute(0, 3, 1, 2).float())
        radii, spreads = border_radii(output.borders, self.grid.step_mm)
        # Plaque that is lost in noise keeps no speckle either, so the refiner may move a border and not vouch for it.
        spreads[:, :1] = border_radii(output.unrefined, self.grid.step_mm)[1]
        return [radii, spreads, output.findings.sigmoid()]
