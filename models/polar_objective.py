"""What the `polar` network is shown in training, and how it is scored."""

import numpy as np
from torch import Tensor, arange
from torch.nn import functional as F

from ..vessel.contours import along_rays, centroid
from ..vessel.findings import Finding
from ..vessel.polar import PolarGrid
from .examples import Example
from .polar_net import PolarOutput, border_radii
from .views import View


def random_view(example: Example, grid: PolarGrid, rng: np.random.Generator) -> list[np.ndarray]:
    """An example about its catheter or its lumen, turned, mirrored and regraded: image, radii, findings."""
    centre = example.catheter_mm
    if rng.random() < 0.5:
        centre = centroid(example.lumen_mm) + rng.normal(0, 0.08, 2)
    view, turn = View(centre, mirrored=rng.random() < 0.5), rng.integers(grid.angles)
    image = view.orient(grid.resample(example.encoded, centre, example.pixel_mm), axis=0).astype(np.float32)
    gain, gamma = np.exp(rng.normal(0, [0.12, 0.15])).tolist()
    image[..., :2] = np.minimum(255 * gain * (image[..., :2] / 255) ** gamma, 255)
    radii = np.stack([view.radii(contour, grid.angles) for contour in (example.lumen_mm, example.eem_mm)])
    findings = view.orient(along_rays(example.findings, example.eem_mm, centre, grid.angles))
    return [
        np.roll(image, turn, 0),
        *(np.roll(target, turn, 1)[:, ::2].astype(np.float32) for target in (radii, findings)),
    ]


def loss(output: PolarOutput, radii_mm: Tensor, findings: Tensor, grid: PolarGrid) -> Tensor:
    """Cross entropy on each border and L1 on its radius, where there is a vessel; cross entropy on findings."""
    radii_mm = radii_mm.clamp(max=grid.depth_mm)
    steps = arange(grid.radii, device=radii_mm.device) + 0.5
    target = (-0.5 * ((steps - radii_mm[..., None] / grid.step_mm) / 0.7) ** 2).softmax(-1)
    entropy = -(target * output.borders.log_softmax(-1)).sum(-1)
    distance = (border_radii(output.borders, grid.step_mm)[0] - radii_mm).abs()
    vessel = 1 - findings[:, [Finding.GUIDE_CATHETER.row, Finding.NO_VESSEL.row]].amax(1, keepdim=True)
    borders = ((entropy + 5 * distance) * vessel).mean()
    return borders + 3 * F.binary_cross_entropy_with_logits(output.findings, findings)
