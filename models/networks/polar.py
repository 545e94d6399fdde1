"""The `polar` network: a small U-Net with attention on frames resampled to angle x radius.

Every layer wraps around in angle, so turning a frame by a multiple of 16 rays turns the result exactly.
"""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...vessel.findings import Finding
from ..recipe import Recipe
from .refiner import Refiner
from .wrapped import WrappedConv, wrap_convolutions

BACKBONE = "resnet18.a1_in1k"
_STRIDE = 16


class PolarOutput(NamedTuple):
    """Logits, for every second ray of the input."""

    borders: Tensor  # batch x (lumen, EEM) x rays x radii
    findings: Tensor  # batch x findings x rays
    unrefined: Tensor  # batch x 1 x rays x radii: the lumen before the refiner has seen it


class PolarNet(nn.Module):
    def __init__(self, recipe: Recipe, *, pretrained: bool = False) -> None:
        super().__init__()
        resnet = dict(timm.create_model(BACKBONE, pretrained=pretrained).named_children())
        self.stem = nn.Sequential(resnet["conv1"], resnet["bn1"], nn.ReLU(inplace=True))
        # One block is enough in each of the two fine stages, where a block costs a fifth of the pass.
        first, second = (next(resnet[name].children()) for name in ("layer1", "layer2"))
        self.stages = nn.ModuleList([nn.Sequential(nn.MaxPool2d(2), first), second, resnet["layer3"]])
        self.context = _Context(256, 96, recipe.angles // _STRIDE, recipe.radii // _STRIDE)
        self.ups = nn.ModuleList([_Up(96, 128, 64), _Up(64, 64, 32), _Up(32, 64, 16)])
        self.borders = nn.Conv2d(16, 4, 3, padding=1)
        self.findings = nn.Conv2d(2 * 64, len(Finding), (3, 1), padding=(1, 0))
        self.prior = nn.Parameter(torch.zeros(2, 1, recipe.radii))
        self.refiner = Refiner(recipe.polar_grid.step_mm)
        wrap_convolutions(self)

    def forward(self, polar: Tensor) -> PolarOutput:
        """`polar` is batch x 4 x angles x radii, from 0 to 255: an encoder's three channels, and kept speckle."""
        skips = [self.stem((polar[:, :3] - 110) / 60)]
        for stage in self.stages:
            skips.append(stage(skips[-1]))
        x = coarse = self.ups[0](self.context(skips.pop()), skips.pop())
        for up in self.ups[1:]:
            x = up(x, skips.pop())
        # Each border has two channels, for the two radii that a feature spans.
        borders = self.borders(x).unflatten(1, (2, 2)).permute(0, 1, 3, 4, 2).flatten(3).float() + self.prior
        findings = self.findings(torch.cat([coarse.mean(3, keepdim=True), coarse.amax(3, keepdim=True)], 1))
        refined = torch.stack([self.refiner(polar[:, 0], polar[:, 3], borders.detach()), borders[:, 1]], 1)
        return PolarOutput(refined, findings[..., 0].float().repeat_interleave(4, dim=2), borders[:, :1])


def border_radii(logits: Tensor, step_mm: float) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation, in millimetres, of each distribution over radius."""
    radius = (torch.arange(logits.shape[-1], device=logits.device) + 0.5) * step_mm
    chance = logits.softmax(-1)
    mean = (chance * radius).sum(-1)
    return mean, (chance * (radius - mean[..., None]) ** 2).sum(-1).sqrt()


def fold_normalisation(module: nn.Module) -> nn.Module:
    """Merge each batch normalisation into the convolution before it, for a network that learns no more."""
    before = None
    for name, child in module.named_children():
        if isinstance(child, nn.BatchNorm2d) and isinstance(before, WrappedConv):
            before.conv = fuse_conv_bn_eval(before.conv, child)
            setattr(module, name, nn.Identity())
        before = fold_normalisation(child)
    return module


class _Context(nn.Module):
    """Attention over the whole frame, which carries a border across a shadow."""

    offsets: Tensor

    def __init__(self, inputs: int, width: int, angles: int, radii: int, heads: int = 4, layers: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(inputs, width)
        self.radius = nn.Parameter(torch.randn(radii, width) * 0.3)
        # Attention knows how far apart two places are in angle, and never where they are.
        self.bias = nn.Parameter(torch.zeros(layers, heads, angles))
        angle = torch.arange(angles).repeat_interleave(radii)
        self.register_buffer("offsets", (angle[:, None] - angle) % angles, persistent=False)
        each = range(layers)
        self.qkv = nn.ModuleList(nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)) for _ in each)
        self.mix = nn.ModuleList(nn.Linear(width, width) for _ in each)
        self.mlp = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
            for _ in each
        )

    def forward(self, x: Tensor) -> Tensor:
        tokens = (self.project(x.permute(0, 2, 3, 1)) + self.radius).flatten(1, 2)
        for qkv, mix, mlp, bias in zip(self.qkv, self.mix, self.mlp, self.bias, strict=True):
            q, k, v = qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            seen = F.scaled_dot_product_attention(q, k, v, attn_mask=8 * bias[None, :, self.offsets].to(q.dtype))
            tokens = tokens + mix(seen.transpose(1, 2).flatten(2))
            tokens = tokens + mlp(tokens)
        return tokens.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class _Up(nn.Module):
    def __init__(self, coarse: int, skip: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, width, 1)
        self.skip = nn.Conv2d(skip, width, 1, bias=False)
        self.merge = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
        )

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.merge((F.interpolate(self.coarse(coarse), scale_factor=2) + self.skip(skip)).relu_())
