"""What the networks that draw masks are shown in training, and how they are scored."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..vessel.contours import fill
from .coding import as_target, network_input, to_target
from .encoders import encode
from .examples import Example
from .losses import LOSSES
from .networks.discriminator import patch_discriminator
from .recipe import Recipe


class MaskObjective(nn.Module):
    def __init__(self, recipe: Recipe, networks: nn.ModuleDict) -> None:
        super().__init__()
        self.recipe, self.networks = recipe, networks
        inputs = (1 if recipe.loss == "l1" else 3) + 3 * recipe.discriminator_sees_image
        judged = networks if recipe.adversarial_lambda else ()
        self.critics = nn.ModuleDict({name: patch_discriminator(inputs, 2 * recipe.width) for name in judged})

    def forward(self, images: Tensor, covers: Tensor) -> Tensor:
        """Eq. 14 for each network, and Eq. 12 for its discriminator. Each learns from its own term alone."""
        recipe, losses = self.recipe, []
        for name, network in self.networks.items():
            image, target = network_input(recipe, name, images), to_target(recipe, name, covers / 255)
            output = network(image).float()
            loss = LOSSES[recipe.loss](output, target)
            if name in self.critics:
                shown = [image] if recipe.discriminator_sees_image else []
                drawn, guessed = (torch.cat([mask, *shown], 1) for mask in (target, as_target(recipe, output)))
                loss = recipe.adversarial_lambda * loss + adversarial_losses(self.critics[name], drawn, guessed).sum()
            losses.append(loss)
        return torch.stack(losses).sum()


def adversarial_losses(critic: nn.Module, drawn: Tensor, guessed: Tensor) -> Tensor:
    """The generator's loss, -log D(G(I)), and the discriminator's, -(log D(M) + log(1 - D(G(I)))) / 2."""
    critic.requires_grad_(False)
    fooling = F.softplus(-critic(guessed).float()).mean()
    critic.requires_grad_(True)
    judging = F.softplus(-critic(drawn).float()).mean() + F.softplus(critic(guessed.detach()).float()).mean()
    return torch.stack([fooling, judging / 2])


def prepare(recipe: Recipe, example: Example) -> tuple[np.ndarray, np.ndarray]:
    """The encoded frame on the network's grid, and how much of each pixel the borders enclose, of 255."""
    grid, centre = recipe.square_grid, example.catheter_mm
    encoded = encode(recipe.encoders, example.frames, centre / example.pixel_mm)
    fine = max(512 // grid.size_px, 2)
    masks = [
        fill((grid.to_px(border, centre) + 0.5) * fine - 0.5, (fine * grid.size_px, fine * grid.size_px))
        for border in (example.lumen_mm, example.eem_mm)
    ]
    cover = np.dstack([masks[0], masks[0] | masks[1]]) * np.uint8(255)
    cover = cv2.resize(cover, (grid.size_px, grid.size_px), interpolation=cv2.INTER_AREA)
    return grid.resample(encoded, centre, example.pixel_mm), cover


def sample(recipe: Recipe, prepared: tuple[np.ndarray, np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Both papers turn by quarters and flip. POST-IVUS also warps, regrades and adds noise."""
    turns, step = int(rng.integers(4)), int(rng.choice([-1, 1]))
    image, cover = (np.ascontiguousarray(np.rot90(part, turns)[::step]) for part in prepared)
    if recipe.augmentation == "post-ivus":
        x, y = _warp(recipe.size_px, rng)
        image, cover = (cv2.remap(part, x, y, cv2.INTER_LINEAR) for part in (image, cover))
        noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(0, 6)
        image = (image * np.float32(rng.uniform(0.8, 1.2)) + noise).clip(0, 255).astype(np.uint8)
    return [image, cover.transpose(2, 0, 1)]


def _warp(size_px: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel comes from under a rotation, a zoom, a shift and an elastic distortion."""
    middle = (size_px - 1) / 2
    axis = np.arange(size_px) - middle
    points = (axis + 1j * axis[:, None]) * np.exp(rng.uniform(-0.1, 0.1) + 1j * rng.uniform(-0.8, 0.8))
    elastic = cv2.resize(rng.normal(0, 0.006 * size_px, (6, 6, 2)), (size_px, size_px), interpolation=cv2.INTER_CUBIC)
    moved = np.dstack([points.real, points.imag]) + elastic + middle + rng.normal(0, 0.04 * size_px, 2)
    return moved[..., 0].astype(np.float32), moved[..., 1].astype(np.float32)
