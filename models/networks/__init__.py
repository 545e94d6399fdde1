"""The networks, and the set of them that a recipe calls for."""

from pathlib import Path

from safetensors.torch import load_file
from torch import nn

from ..card import WEIGHTS, Card
from ..recipe import Recipe
from .deep_unet import DeepUNet
from .polar import PolarNet
from .str_unet import StrUNet


def build(recipe: Recipe, *, pretrained: bool = False) -> nn.ModuleDict:
    """One network for `both` borders, or one for the `lumen` and one for the `eem`."""

    def one() -> nn.Module:
        if recipe.polar:
            return PolarNet(recipe, pretrained=pretrained)
        outputs = 1 if recipe.loss == "l1" else 3
        if recipe.network == "deep-unet":
            return DeepUNet(recipe, outputs, pretrained=pretrained)
        return StrUNet(recipe, outputs)

    return nn.ModuleDict({name: one() for name in (("lumen", "eem") if recipe.separate_networks else ("both",))})


def load(model: Path) -> nn.ModuleDict:
    networks = build(Card.read(model).recipe)
    networks.load_state_dict(load_file(model / WEIGHTS))
    return networks
