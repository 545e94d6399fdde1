"""How a mask network's channels stand for the two borders.

A *cover* is batch x (lumen, EEM) x height x width: the share of each pixel that the border encloses.
"""

import torch
from torch import Tensor

from .recipe import Recipe


def network_input(recipe: Recipe, network: str, images: Tensor) -> Tensor:
    """That network's three channels of batch x height x width x channels encoded frames, from -1 to 1."""
    channels = images[..., -3:] if network == "eem" and recipe.separate_networks else images[..., :3]
    return channels.permute(0, 3, 1, 2).float() / 127.5 - 1


def to_target(recipe: Recipe, network: str, cover: Tensor) -> Tensor:
    """Grey coding (0 outside, 0.5 wall, 1 lumen) for L1, and otherwise the shares of those three classes."""
    if not recipe.both_labels:
        cover = cover[:, [0, 0] if network == "lumen" else [1, 1]]
    if recipe.loss == "l1":
        return cover.mean(1, keepdim=True)
    lumen, eem = cover.unbind(1)
    return torch.stack([1 - eem, eem - lumen, lumen], 1)


def as_target(recipe: Recipe, output: Tensor) -> Tensor:
    """A network's output on the scale of its target."""
    return output if recipe.loss == "l1" else output.softmax(1)


def to_cover(recipe: Recipe, output: Tensor) -> Tensor:
    """Undo `to_target`. Cutting the cover at a half cuts the grey at 0.75 and 0.25."""
    coded = as_target(recipe, output.float())
    if recipe.loss != "l1":
        return torch.stack([coded[:, 2], 1 - coded[:, 0]], 1)
    return torch.cat([2 * coded - 1, 2 * coded] if recipe.both_labels else [coded, coded], 1).clamp(0, 1)
