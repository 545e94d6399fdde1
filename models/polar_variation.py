"""Showing a polar sample differently each time, as another console or gain might, on the training device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def turned(by_ray: list[Tensor]) -> list[Tensor]:
    """Each sample turned at random, and half of them mirrored. Every tensor is batch x rays x anything."""
    count, rays, device = *by_ray[0].shape[:2], by_ray[0].device
    start, mirrored = (torch.randint(limit, (count, 1), device=device) for limit in (rays, 2))
    ray = (start + (1 - 2 * mirrored) * torch.arange(rays, device=device)) % rays
    return [each[torch.arange(count, device=device)[:, None], ray] for each in by_ray]


def bent(images: Tensor, radii_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Half of the samples with each ray stretched a little differently, for shapes that the simulator lacks.

    Images are batch x 3 x rays x radii, and `radii_mm` is batch x rays x borders.
    """
    count, _, rays, radii = images.shape
    strength = torch.randn(count, 1, device=images.device).clamp(0, 1.5)
    stretch = torch.exp(0.025 * strength * _round_the_vessel(count, rays, 1, images.device)[..., 0])[..., None]
    along, around = ((2 * torch.arange(n, device=images.device) + 1) / n for n in (radii, rays))
    grid = torch.stack(torch.broadcast_tensors(along / stretch, around[:, None]), -1) - 1
    return F.grid_sample(images.float(), grid, padding_mode="border", align_corners=False), radii_mm * stretch


def _round_the_vessel(count: int, rays: int, each: int, device: torch.device) -> Tensor:
    """Count x rays x each: smooth random functions of angle, of about unit variance."""
    orders = torch.arange(1, 8, device=device)[:, None, None]
    angle = torch.arange(rays, device=device)[:, None] * (2 * torch.pi / rays)
    size, phase = torch.randn(2, count, len(orders), 1, each, device=device)
    return (size * torch.cos(orders * angle + 10 * phase) / orders**0.5).sum(1)


def regraded(images: Tensor, greys: int) -> Tensor:
    """Batch x 3 x angles x radii, with another grey map, gain, sharpness, clutter and noise.

    Channels after the first `greys` hold a difference, whose middle grey means no change.
    """

    def normal(*shape: int) -> Tensor:
        return torch.randn(len(images), *shape or (1, 1, 1), device=images.device)

    strength, x = normal().abs().clamp(max=1.5), images.float() / 255
    blurred = F.avg_pool2d(F.pad(x, (0, 0, 1, 1), "circular"), 3, 1, (0, 1), count_include_pad=False)
    grey, change = x.lerp(blurred, (0.3 * strength * normal()).clamp(max=1)).split([greys, 3 - greys], 1)
    by_depth, blotches = (
        F.interpolate(coarse, x.shape[2:], mode="bilinear", align_corners=True)
        for coarse in (normal(1, 1, 6), _round_the_vessel(len(x), x.shape[2], 8, x.device)[:, None])
    )
    gain = torch.exp(0.12 * normal() + strength * (0.1 * by_depth + 0.12 * normal().clamp(0, 2) * blotches))
    # Another sample's detail, faintly, stands for the echoes that no simulator foresees.
    clutter = (grey - grey.mean(2, keepdim=True)).roll(1, 0)
    grey = grey + 0.12 * strength * normal().clamp(0, 1.5) * clutter
    grey = grey.clamp(0, 1) ** torch.exp((0.15 + 0.1 * strength) * normal())
    grey = gain * (grey + 0.04 * strength * normal() * torch.sin(2 * torch.pi * grey))
    grey = grey + strength * (0.03 * normal() + 0.012 * normal() * normal(1, *x.shape[2:]))
    change = (change - 128 / 255) * gain * torch.exp(0.2 * strength * normal()) + 128 / 255
    return 255 * torch.cat([grey, change], 1).clamp(0, 1).contiguous(memory_format=torch.channels_last)
