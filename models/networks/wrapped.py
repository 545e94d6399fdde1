"""Convolutions on angle x radius, which wrap around in angle."""

from typing import Any

import torch
from torch import Tensor, nn


class WrappedConv(nn.Module):
    """A convolution that pads with zeros in radius and with the far side in angle."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.margin = int(conv.padding[0])
        conv.padding = (0, int(conv.padding[1]))
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(_Wrap.apply(x, self.margin))


class _Wrap(torch.autograd.Function):
    """Circular padding in angle. Autograd's own gradient leaves channels-last and costs a fifth of a step."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, margin: int) -> Tensor:
        ctx.margin = margin
        return torch.cat([x[:, :, -margin:], x, x[:, :, :margin]], dim=2)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        padded, margin = gradients[0], ctx.margin
        inner = padded[:, :, margin:-margin].clone(memory_format=torch.channels_last)
        inner[:, :, -margin:] += padded[:, :, :margin]
        inner[:, :, :margin] += padded[:, :, -margin:]
        return inner, None


def wrap_convolutions(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Conv2d) and child.padding[0]:
            setattr(module, name, WrappedConv(child))
        else:
            wrap_convolutions(child)
