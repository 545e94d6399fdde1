"""Recipes: everything that decides how a model is built, trained and run. docs/training.md lists the fields."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from ..vessel.errors import UsageError
from ..vessel.grids import PolarGrid, SquareGrid

Encoder = Literal["one-frame", "three-frame", "alignment", "persistence"]
Channels = Encoder | Literal["speckle"]
Loss = Literal["l1", "cross-entropy", "dice", "iou", "tversky", "boundary", "boundary+dice"]


@dataclass(frozen=True)
class Recipe:
    name: str = "polar"
    network: Literal["polar", "unet", "st-unet", "str-unet", "deep-unet"] = "polar"
    pretrained: bool = True
    lumen_encoder: Encoder = "persistence"
    eem_encoder: Encoder = "persistence"
    depth_mm: float = 5.6  # how far from a view's centre the network sees
    batch: int = 16
    batch_a_pass: int = 16  # a larger batch is worked through in parts, to bound memory
    learning_rate: float = 1e-3
    weight_decay: float = 0.03
    schedule: Literal["cosine", "constant", "tenth-every-2000"] = "cosine"
    steps: int = 14_000  # training ends after these, or after `epochs` if that is not 0
    epochs: int = 0
    simulated_share: float = 0.5  # of each batch, when there are labelled frames
    reuse: int = 8  # how often a simulated example is shown, on average

    # The polar network alone
    angles: int = 128
    radii: int = 112
    steady: bool = True

    # The networks that draw masks
    size_px: int = 480
    width: int = 32
    token_width: int = 192
    patches: tuple[int, ...] = (12, 6, 3, 2)
    meshgrid: bool = False
    separate_networks: bool = False
    both_labels: bool = True
    loss: Loss = "l1"
    adversarial_lambda: float = 0.0  # the weight of `loss` beside the discriminator's; 0 for no discriminator
    discriminator_sees_image: bool = False
    augmentation: Literal["post-ivus", "quarter-turns"] = "post-ivus"
    temporal_constraint: bool = False
    ten_views: bool = False
    votes: tuple[int, ...] = ()  # how many views must agree on the lumen and on the EEM; none for a majority

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Recipe).items():
            if not _fits(getattr(self, name), kind):
                allowed = ", ".join(get_args(kind)) if get_origin(kind) is Literal else f"a {kind.__name__}"
                raise UsageError(f"The recipe's {name} is {getattr(self, name)!r}. It takes {allowed}.")
        sizes = (self.depth_mm, self.batch, self.batch_a_pass, self.learning_rate, self.steps, self.reuse)
        shapes = (self.width, self.angles, self.radii)
        views = 10 if self.ten_views else 1
        faults = {
            "sizes, steps, reuse and the learning rate must be above 0": min(*sizes, *shapes) <= 0,
            "size_px must be a multiple of 16, from 32": self.size_px % 16 or self.size_px < 32,
            "angles must be 64, 128 or 256": self.angles not in (64, 128, 256),
            "radii must be a multiple of 16": self.radii % 16,
            "token_width must be a multiple of 32": self.token_width % 32 or not self.token_width,
            "patches must be four sizes": len(self.patches) != 4 or min(self.patches) < 1,
            "simulated_share must be at most 1": self.simulated_share > 1,
            "the polar network is one network": self.polar and self.separate_networks,
            "two encoders need separate_networks": self.lumen_encoder != self.eem_encoder
            and not self.separate_networks,
            "one network needs both_labels": not self.both_labels and not self.separate_networks,
            f"votes must be two numbers from 1 to {views}": self.votes
            and (len(self.votes) != 2 or min(self.votes) < 1 or max(self.votes) > views),
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise UsageError(f"In a recipe, {fault}.")

    def changed(self, fields: Mapping[str, Any]) -> "Recipe":
        if unknown := set(fields) - set(get_type_hints(Recipe)):
            raise UsageError(f"A recipe has no field named {', '.join(sorted(unknown))}.")
        return replace(self, **{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})

    def for_tuning(self) -> "Recipe":
        """Short and gentle, and for `polar` in batches that suit a CPU, whatever machine trained it."""
        gentle = replace(self, learning_rate=min(self.learning_rate, 2e-4), steps=2000, epochs=0)
        if not self.polar:
            return gentle
        return replace(gentle, batch=Recipe.batch, batch_a_pass=Recipe.batch_a_pass, reuse=Recipe.reuse)

    @property
    def polar(self) -> bool:
        return self.network == "polar"

    @property
    def encoders(self) -> list[Channels]:
        """Each encoder that is used, once. An encoded frame has their channels in this order."""
        if self.polar:
            return [self.lumen_encoder, "speckle"]
        return list(dict.fromkeys((self.lumen_encoder, self.eem_encoder)))

    @property
    def polar_grid(self) -> PolarGrid:
        return PolarGrid(self.angles, self.radii, self.depth_mm)

    @property
    def label_spread_mm(self) -> float:
        """The `polar` network learns each border as a bell of this width, so it is never surer than that."""
        return 0.7 * self.polar_grid.step_mm

    @property
    def square_grid(self) -> SquareGrid:
        return SquareGrid(self.size_px, self.depth_mm)


def _fits(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is tuple:
        return isinstance(value, tuple) and all(type(each) is int for each in value)
    if kind in (int, float):
        return type(value) in (int, kind) and value >= 0
    return type(value) is kind


_PAPERS = {"pretrained": False, "weight_decay": 0.0, "simulated_share": 0.0, "steady": False}
RECIPES = {
    "polar": Recipe(),
    "post-ivus": Recipe(
        name="post-ivus",
        network="str-unet",
        eem_encoder="one-frame",
        separate_networks=True,
        depth_mm=5.328,  # 480 px of 0.0222 mm
        adversarial_lambda=100.0,
        temporal_constraint=True,
        ten_views=True,
        votes=(5, 7),
        batch=32,
        batch_a_pass=4,
        learning_rate=1e-5,
        schedule="constant",
        epochs=200,
    ).changed(_PAPERS),
    "deep-unet": Recipe(
        name="deep-unet",
        network="deep-unet",
        lumen_encoder="one-frame",
        eem_encoder="one-frame",
        depth_mm=5.12,
        size_px=512,
        meshgrid=True,
        loss="cross-entropy",
        augmentation="quarter-turns",
        batch_a_pass=4,
        schedule="tenth-every-2000",
        steps=10_000,
    ).changed(_PAPERS),
}


def load_recipe(name: str | Path) -> Recipe:
    """A built-in recipe, or a TOML file that names one as its `base` and changes some fields."""
    if str(name) in RECIPES:
        return RECIPES[str(name)]
    path = Path(name)
    if not path.is_file():
        raise UsageError(f"There is no recipe {name}. Give {', '.join(RECIPES)}, or a TOML file.")
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path.name} is not a TOML file: {error}") from None
    if (base := str(fields.pop("base", "polar"))) not in RECIPES:
        raise UsageError(f"{path.name} has the base {base!r}. It takes {', '.join(RECIPES)}.")
    return RECIPES[base].changed({"name": path.stem} | fields)
