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
from .devices import Batcher, on_own_cores, place
from .encoders import channel_count, channels_of
from .polar_predictor import PolarPredictor
from .recipe import Recipe
from .regions import choose_region, trace
from .views import TURNS
from .voting import Borders

_FRAMES = {"cpu": 1, "cuda": 32}  # at a time
_Border = tuple[np.ndarray, np.ndarray, bool]  # a contour, its spreads, and whether it was found


class _Track:
    """One border in one view, from frame to frame."""

    def __init__(self, recipe: Recipe) -> None:
        self.grid, self.constrained = recipe.square_grid, recipe.temporal_constraint
        self.last_mm: np.ndarray | None = None

    def follow(self, cover: np.ndarray, centre_mm: np.ndarray) -> _Border:
        last_px = self.grid.to_px(self.last_mm, centre_mm) if self.constrained and self.last_mm is not None else None
        region = choose_region(cover > 0.5, last_px)
        if region is None:
            return from_radii(np.full(POINTS, 0.01), centre_mm), np.ones(POINTS), False
        contour_px, spread_px = trace(cover, region)
        self.last_mm = self.grid.to_mm(contour_px, centre_mm)
        return self.last_mm, spread_px * self.grid.step_mm, True


class MaskPredictor:
    """These networks see only borders, so the polar network stored with them finds shadows, stents and the rest."""

    def __init__(self, model: Path, device: torch.device) -> None:
        self.recipe = Card.read(model).recipe
        self.networks = place(networks.load(model).eval(), device)
        self.device, self.turns = device, TURNS if self.recipe.ten_views else TURNS[:1]
        self.in_batches = Batcher(self._forward, device)
        self.screen = PolarPredictor(model / SCREEN, device)
        self.screen_channels = channels_of(encoders_of(model / SCREEN), encoders_of(model))

    def views(self, blocks: Iterable[np.ndarray], catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Iterator[Borders]:
        rounds, size = range(1 + self.recipe.ten_views), _FRAMES[self.device.type]
        tracks = [[_Track(self.recipe) for _ in range(2 * len(self.turns))] for _ in rounds]
        for frames in (block[k : k + size] for block in blocks for k in range(0, len(block), size)):
            # Half of the views are about the catheter, and half about the vessel's centre in the first of those.
            found, centres = [], np.tile(catheter_mm, (len(frames), 1))
            for own in tracks:
                found += self._borders(frames, centres, pixel_mm, own)
                centres = centroid(np.array([contour for contour, _, _ in found[1]]))
            by_track = (np.array([[border[k] for border in track] for track in found]) for k in range(3))
            contours, spreads, seen = (np.moveaxis(x.reshape(-1, 2, *x.shape[1:]), 2, 0) for x in by_track)
            screened = self.screen.block_views(frames[..., self.screen_channels], catheter_mm, pixel_mm)
            findings = np.array(
                [[_findings_about(screened[k], c) for c in each] for k, each in enumerate(centroid(contours[:, :, 1]))]
            )
            findings[~seen.all(2), Finding.NO_VESSEL.row] = 1
            yield Borders(contours, spreads, findings)

    def _borders(
        self, frames: np.ndarray, centres_mm: np.ndarray, pixel_mm: np.ndarray, tracks: list[_Track]
    ) -> list[list[_Border]]:
        """The lumen and then the EEM of each turn, in every frame."""
        grid, own = self.recipe.square_grid, frames[..., : channel_count(self.recipe.encoders)]
        images = on_own_cores(lambda k: grid.resample(own[k], centres_mm[k], pixel_mm), range(len(frames)))
        covers = self.in_batches(np.stack(images))
        return on_own_cores(lambda k: list(map(tracks[k].follow, covers[k], centres_mm)), range(len(tracks)))

    def _forward(self, batch: Tensor) -> list[Tensor]:
        recipe, covers = self.recipe, []
        for turn in self.turns:
            shown = turn.apply(batch).contiguous()
            with torch.autocast("cuda", torch.float16, enabled=self.device.type == "cuda"):
                outputs = [network(network_input(recipe, name, shown)) for name, network in self.networks.items()]
            covers += [turn.undo(to_cover(recipe, outputs[-k])[:, k]).contiguous() for k in (0, 1)]
        return covers


def _findings_about(screened: Borders, centre_mm: np.ndarray) -> np.ndarray:
    return along_rays(screened.findings, screened.contours_mm[:, 1], centre_mm, POINTS).mean(0)
