"""Recipes: everything that decides how a model is built, trained and run."""

from dataclasses import dataclass

from ..vessel.polar import PolarGrid


@dataclass(frozen=True)
class Recipe:
    name: str = "polar"
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    angles: int = 128
    radii: int = 112
    depth_mm: float = 5.6
    batch: int = 24
    learning_rate: float = 1e-3

    @property
    def grid(self) -> PolarGrid:
        return PolarGrid(self.angles, self.radii, self.depth_mm)
