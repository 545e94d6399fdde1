"""The eight-level U-Net for 40 MHz IVUS. At 512 px it has nine blocks, down to 2 x 2."""

import math

import timm
import torch
from torch import Tensor, nn

from ..recipe import Recipe
from .layers import convolutions, with_meshgrid

_LEAK = 0.2


class DeepUNet(nn.Module):
    def __init__(self, recipe: Recipe, outputs: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.meshgrid = recipe.meshgrid
        # Halve for as long as the size is even and stays at 2 or more.
        halvings = min(int(math.log2(recipe.size_px & -recipe.size_px)), int(math.log2(recipe.size_px)) - 1)
        widths = [recipe.width << min(level, 4) for level in range(halvings + 1)]
        self.blocks = nn.ModuleList(
            convolutions(inputs, width, leak=_LEAK)
            for inputs, width in zip([3 + 2 * recipe.meshgrid, *widths], widths, strict=False)
        )
        self.downs = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1) for width in widths[:-1])
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 5, 2, 2, output_padding=1)
            for coarse, fine in zip(widths[:0:-1], widths[-2::-1], strict=True)
        )
        self.merges = nn.ModuleList(convolutions(2 * width, width, leak=_LEAK) for width in widths[-2::-1])
        self.last = nn.Conv2d(widths[0], outputs, 1)
        if pretrained:
            self.start_from(timm.create_model("vgg16.tv_in1k", pretrained=True))

    @torch.no_grad()
    def start_from(self, vgg: nn.Module) -> None:
        """Give each of the encoder's convolutions the next of VGG16's that has its shape, if there is one."""
        unused = [layer.weight for layer in vgg.modules() if isinstance(layer, nn.Conv2d)]
        for layer in self.blocks.modules():
            if isinstance(layer, nn.Conv2d):
                shapes = [weight.shape for weight in unused]
                if layer.weight.shape in shapes:
                    at = shapes.index(layer.weight.shape)
                    layer.weight.copy_(unused[at])
                    del unused[: at + 1]

    def forward(self, image: Tensor) -> Tensor:
        first, *blocks = self.blocks
        skips = [first(with_meshgrid(image) if self.meshgrid else image)]
        for down, block in zip(self.downs, blocks, strict=True):
            skips.append(block(down(skips[-1])))
        x = skips.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], 1))
        return self.last(x)
