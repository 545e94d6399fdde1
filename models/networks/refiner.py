"""A second look at the lumen, in a band along the first, by the speckle that tissue keeps and blood does not.

How much tissue keeps depends on the console, the frame rate and the heart. So each frame's speckle is set against that
of its own blood, and of the tissue outside its own EEM.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..encoders import NO_SPECKLE

_BAND = 32  # steps of radius
_RING = (3, 12)  # the steps past the EEM between which tissue is sampled
_UNSEEN_BLOOD = 128  # the middle of either channel, where the band holds no certain blood
_FEATURES, _WIDTH = 9, 16


class Refiner(nn.Module):
    def __init__(self, step_mm: float) -> None:
        super().__init__()
        self.step_mm = step_mm
        self.first = nn.Conv2d(_FEATURES, _WIDTH, 3, stride=(2, 1), padding=1)
        reaches = ((1, 2), (2, 4), (4, 1))
        self.layers = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=each, dilation=each) for each in reaches)
        self.last = nn.Conv2d(_WIDTH, 2, 1, bias=False)  # A feature spans two rays.

    def forward(self, grey: Tensor, speckle: Tensor, borders: Tensor) -> Tensor:
        """The lumen's new logits. `borders` are logits for every second ray of the two pictures."""
        lumen = borders[:, 0].log_softmax(-1)
        features, band = self.features(grey, speckle, borders)
        before = lumen.gather(-1, band)
        after = (before + self.evidence(features)).log_softmax(-1)
        # The band keeps its share, since nothing outside it was looked at.
        return lumen.scatter(-1, band, after + before.logsumexp(-1, keepdim=True))

    def evidence(self, features: Tensor) -> Tensor:
        x = self.first(features)
        for layer in self.layers:
            x = x + layer(x.relu())
        return self.last(x.relu()).transpose(1, 2).flatten(1, 2).to(features.dtype)

    def features(self, grey: Tensor, speckle: Tensor, borders: Tensor) -> tuple[Tensor, Tensor]:
        """Batch x features x rays x band, and which radius each place in the band is."""
        chances, radii = borders.softmax(-1), borders.shape[-1]
        past_lumen, past_eem = chances.cumsum(-1).unbind(1)
        size = min(_BAND, radii)
        start = ((1 - past_lumen).sum(-1, keepdim=True).round().long() - size // 2).clamp(0, radii - size)
        band = start + torch.arange(size, device=start.device)

        grey, speckle = (_round_the_vessel(each, 3)[:, ::2] for each in (grey, speckle))
        near, far = (F.pad(past_eem, (steps, 0))[..., :radii] for steps in _RING)
        ring = (near - far) / (_RING[1] - _RING[0])
        tissue = _round_the_vessel(((speckle - NO_SPECKLE) * ring).sum(-1, keepdim=True), 7) + NO_SPECKLE
        grey, speckle, past_lumen, past_eem, chance = (
            each.gather(-1, band) for each in (grey, speckle, past_lumen, past_eem, chances[:, 0])
        )
        blood_grey, blood_speckle = (
            blood.flatten(1).nanmedian(1).values.nan_to_num(_UNSEEN_BLOOD)[:, None, None]
            for blood in (each.masked_fill(past_lumen > 0.02, torch.nan) for each in (grey, speckle))
        )
        features = torch.broadcast_tensors(
            3 * torch.tanh((speckle - blood_speckle) / 30),
            3 * torch.tanh((tissue - blood_speckle) / 30),
            3 * torch.tanh((grey - blood_grey) / 90),
            grey / 80 - 1,
            2 * past_lumen - 1,
            2 * past_eem - 1,
            (chance + 1e-4).log() / 3 + 2,
            (past_lumen * (1 - past_lumen)).sum(-1, keepdim=True).add(0.1).log(),  # how doubtful the ray is
            (band * self.step_mm - 1.5).to(grey.dtype),
        )
        return torch.stack(features, -1).permute(0, 3, 1, 2), band


def _round_the_vessel(by_ray: Tensor, rays: int) -> Tensor:
    """The mean of batch x rays x anything, over so many neighbouring rays."""
    return sum((by_ray.roll(k, 1) for k in range(-(rays // 2), rays // 2 + 1)), by_ray.new_zeros(())) / rays
