"""What the `polar` network is shown in training, and how it is scored."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..vessel.contours import along_rays, centroid
from ..vessel.findings import Finding
from .encoders import encode
from .examples import Example
from .networks.polar import border_radii
from .recipe import Recipe
from .views import PolarView


class PolarObjective(nn.Module):
    def __init__(self, recipe: Recipe, networks: nn.ModuleDict) -> None:
        super().__init__()
        self.grid, self.networks = recipe.polar_grid, networks

    def forward(self, images: Tensor, radii_mm: Tensor, findings: Tensor) -> Tensor:
        """Cross entropy on each border and L1 on its radius, where there is a vessel; cross entropy on findings."""
        grid, output = self.grid, self.networks["both"](images.permute(0, 3, 1, 2))
        radii_mm = radii_mm.clamp(max=grid.depth_mm)
        steps = torch.arange(grid.radii, device=radii_mm.device) + 0.5
        target = (-0.5 * ((steps - radii_mm[..., None] / grid.step_mm) / 0.7) ** 2).softmax(-1)
        entropy = -(target * output.borders.log_softmax(-1)).sum(-1)
        distance = (border_radii(output.borders, grid.step_mm)[0] - radii_mm).abs()
        known, findings = (~findings.isnan()).float(), findings.nan_to_num()
        vessel = 1 - findings[:, [Finding.GUIDE_CATHETER.row, Finding.NO_VESSEL.row]].amax(1, keepdim=True)
        borders = ((entropy + 5 * distance) * vessel).mean()
        return borders + 3 * F.binary_cross_entropy_with_logits(output.findings, findings, known)


def prepare(recipe: Recipe, example: Example) -> tuple[np.ndarray, Example]:
    encoded = encode(recipe.encoders, example.frames, example.catheter_mm / example.pixel_mm)
    return encoded, replace(example, frames=[])


def sample(recipe: Recipe, prepared: tuple[np.ndarray, Example], rng: np.random.Generator) -> list[np.ndarray]:
    """An example about its catheter or its lumen, turned, mirrored and regraded: image, radii, findings."""
    (encoded, example), grid = prepared, recipe.polar_grid
    centre = example.catheter_mm
    if rng.random() < 0.5:
        centre = centroid(example.lumen_mm) + rng.normal(0, 0.08, 2)
    view, turn = PolarView(centre, mirrored=rng.random() < 0.5), rng.integers(grid.angles)
    image = view.orient(grid.resample(encoded, centre, example.pixel_mm), axis=0).astype(np.float32)
    gain, gamma = np.exp(rng.normal(0, [0.12, 0.15])).tolist()
    # The last channel of these two encoders is a difference, whose middle grey means no change.
    grey = slice(2 if recipe.lumen_encoder in ("persistence", "alignment") else 3)
    image[..., grey] = np.minimum(255 * gain * (image[..., grey] / 255) ** gamma, 255)
    radii = np.stack([view.radii(contour, grid.angles) for contour in (example.lumen_mm, example.eem_mm)])
    findings = view.orient(along_rays(example.findings, example.eem_mm, centre, grid.angles))
    return [
        np.roll(image, turn, 0),
        *(np.roll(target, turn, 1)[:, ::2].astype(np.float32) for target in (radii, findings)),
    ]
