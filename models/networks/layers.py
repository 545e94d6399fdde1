"""Layers that the mask networks share."""

import torch
from torch import Tensor, nn


def convolutions(inputs: int, outputs: int, *, leak: float = 0.0) -> nn.Sequential:
    """Twice a 3 x 3 convolution, batch normalisation and a rectifier."""
    layers = []
    for width in (inputs, outputs):
        rectifier = nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), rectifier]
    return nn.Sequential(*layers)


def with_meshgrid(image: Tensor) -> Tensor:
    """The image and two more channels, which hold each pixel's x and y from -1 to 1."""
    axis = torch.linspace(-1, 1, image.shape[-1], device=image.device)
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy")).expand(len(image), -1, -1, -1)
    return torch.cat([image, grid], 1).contiguous(memory_format=torch.channels_last)
