"""U-Net, ST U-Net and STR U-Net, from Huang et al., Medical Image Analysis 89 (2023) 102922, section 3.3."""

import math
from collections.abc import Callable

import torch
from timm.models.swin_transformer import SwinTransformerStage
from torch import Tensor, nn
from torch.nn import functional as F

from ..recipe import Recipe
from .layers import convolutions, with_meshgrid

_HEADS = 4
_MLP_RATIO = 3  # The paper gives none; this one gives its count of parameters.


class StrUNet(nn.Module):
    def __init__(self, recipe: Recipe, outputs: int) -> None:
        super().__init__()
        self.meshgrid = recipe.meshgrid
        widths = [recipe.width << level for level in range(5)]
        local = RecurrentResidual if recipe.network == "str-unet" else convolutions
        self.first = convolutions(3 + 2 * recipe.meshgrid, widths[0])
        self.downs = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), local(width, 2 * width))
            if recipe.network == "unet"
            else _TwoBranches(local, width, recipe.size_px >> level, patch, recipe.token_width >> level)
            for level, (width, patch) in enumerate(zip(widths, recipe.patches, strict=False))
        )
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[3::-1])
        self.merges = nn.ModuleList(convolutions(2 * width, width) for width in widths[3::-1])
        self.last = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.first(with_meshgrid(image) if self.meshgrid else image)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], 1))
        return self.last(x)


class RecurrentResidual(nn.Module):
    """Eqs. 5 and 6 over two recurrent steps, each with its own normalisation, beside a residual path."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.feed = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.recur = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(outputs) for _ in range(3))
        self.residual = nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        fed = self.feed(x)
        first, *later = self.norms
        state = first(fed).relu()
        for norm in later:
            state = norm(fed + self.recur(state)).relu()
        return state + self.residual(x)


class SelectiveTransformer(nn.Module):
    """Two Swin blocks of different windows, mixed channel by channel (Eqs. 9 to 11)."""

    def __init__(self, inputs: int, tokens: int, patch: int, width: int) -> None:
        super().__init__()
        self.t1 = _SwinBlock(inputs, tokens, patch, width, window=7, depth=2)
        self.t2 = _SwinBlock(inputs, tokens, patch, width, window=9, depth=3)
        self.select = nn.Sequential(nn.Linear(4 * width, 8 * width), nn.LayerNorm(8 * width))

    def forward(self, x: Tensor) -> Tensor:
        u1, u2 = self.t1(x), self.t2(x)
        weights = self.select((u1 + u2).mean((2, 3))).unflatten(1, (2, -1)).softmax(1)[..., None, None]
        return weights[:, 0] * u1 + weights[:, 1] * u2


class _SwinBlock(nn.Module):
    def __init__(self, inputs: int, tokens: int, patch: int, width: int, *, window: int, depth: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(inputs, width, patch, patch)
        stages = [
            SwinTransformerStage(
                dim=width << max(stage - 1, 0),
                out_dim=width << stage,
                input_resolution=(tokens >> max(stage - 1, 0), tokens >> max(stage - 1, 0)),
                depth=groups,
                downsample=stage > 0,
                num_heads=_HEADS,
                window_size=window,
                mlp_ratio=_MLP_RATIO,
            )
            for stage, groups in enumerate((1, depth, 1))
        ]
        self.stages = nn.Sequential(nn.LayerNorm(width), *stages, nn.LayerNorm(4 * width))

    def forward(self, x: Tensor) -> Tensor:
        return self.stages(self.embed(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _TwoBranches(nn.Module):
    """The STRR block: a segmentation branch and an inference branch, each of half the size and twice the width."""

    def __init__(
        self, local: Callable[[int, int], nn.Module], width: int, size: int, patch: int, token_width: int
    ) -> None:
        super().__init__()
        tokens = 4 * math.ceil(size / (4 * patch))
        self.size, self.padded = size, tokens * patch
        self.segmentation = nn.Sequential(nn.MaxPool2d(2), local(width, 2 * width))
        self.inference = nn.Sequential(
            SelectiveTransformer(width, tokens, patch, token_width), nn.Conv2d(4 * token_width, 2 * width, 1)
        )
        self.merge = nn.Sequential(nn.Conv2d(4 * width, 2 * width, 1), nn.BatchNorm2d(2 * width), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        margin, half = self.padded - self.size, self.size // 2
        # A 1 x 1 convolution and bilinear upsampling commute, and this order is the cheaper.
        inferred = self.inference(F.pad(x, (0, margin, 0, margin)))
        inferred = F.interpolate(inferred, self.padded // 2, mode="bilinear")[..., :half, :half]
        return self.merge(torch.cat([inferred, self.segmentation(x)], 1))
