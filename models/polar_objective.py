"""What the `polar` network is shown in training, and how it is scored."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..vessel.contours import along_rays, centroid, to_radii
from ..vessel.findings import Finding
from .encoders import encode
from .examples import Example
from .networks.polar import border_radii
from .polar_variation import regraded, turned
from .recipe import Recipe

_BORDERS = [0, 1, 0]  # Those scored are the refined lumen, the EEM, and the lumen before the refiner.


class PolarObjective(nn.Module):
    def __init__(self, recipe: Recipe, networks: nn.ModuleDict) -> None:
        super().__init__()
        self.grid, self.spread_mm, self.networks = recipe.polar_grid, recipe.label_spread_mm, networks
        self.greys = 2 if recipe.lumen_encoder in ("persistence", "alignment") else 3

    def forward(self, images: Tensor, radii_mm: Tensor, findings: Tensor) -> Tensor:
        """The loss on each border where there is a vessel, and cross entropy on findings."""
        images, radii_mm, findings = turned([images, radii_mm, findings])
        encoded, speckle = images.permute(0, 3, 1, 2).split([3, 1], 1)
        output = self.networks["both"](torch.cat([regraded(encoded, self.greys), speckle], 1))
        true_mm = radii_mm[:, ::2].clamp(max=self.grid.depth_mm).mT
        # No gradient passes from the refiner to the U-Net, whose own two borders are averaged.
        by_ray = self._border_loss(torch.cat([output.borders, output.unrefined], 1), true_mm).sum(1) / 2
        findings = findings[:, ::2].mT
        known, findings = (~findings.isnan()).float(), findings.nan_to_num()
        vessel = 1 - findings[:, Finding.GUIDE_CATHETER.row].maximum(findings[:, Finding.NO_VESSEL.row])
        return (by_ray * vessel).mean() + 3 * F.binary_cross_entropy_with_logits(output.findings, findings, known)

    def _border_loss(self, logits: Tensor, true_mm: Tensor) -> Tensor:
        """On each ray, cross entropy and L1 on the radius."""
        steps_mm = (torch.arange(self.grid.radii, device=logits.device) + 0.5) * self.grid.step_mm
        target = (-0.5 * ((steps_mm - true_mm[..., None]) / self.spread_mm) ** 2).softmax(-1)[:, _BORDERS]
        distance_mm = (border_radii(logits, self.grid.step_mm)[0] - true_mm[:, _BORDERS]).abs()
        return -(target * logits.log_softmax(-1)).sum(-1) + 5 * distance_mm


def prepare(recipe: Recipe, example: Example) -> tuple[np.ndarray, Example]:
    encoded = encode(recipe.encoders, example.frames, example.catheter_mm / example.pixel_mm)
    return encoded, replace(example, frames=[])


def sample(recipe: Recipe, prepared: tuple[np.ndarray, Example], rng: np.random.Generator) -> list[np.ndarray]:
    """An example about its catheter or its lumen, a little stretched: image, radii and findings, each by ray."""
    (encoded, example), grid, stretch = prepared, recipe.polar_grid, np.exp(rng.normal(0, 0.04, 2))
    contours, centre = [example.lumen_mm * stretch, example.eem_mm * stretch], example.catheter_mm * stretch
    if rng.random() < 0.5:
        centre = centroid(contours[0]) + rng.normal(0, 0.08, 2)
    radii = np.stack([to_radii(contour, centre, grid.angles) for contour in contours])
    findings = along_rays(example.findings, contours[1], centre, grid.angles)
    image = grid.resample(encoded, centre, example.pixel_mm * stretch)
    return [image, radii.T.astype(np.float32), findings.T.astype(np.float32)]
