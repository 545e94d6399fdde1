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


def regraded(images: Tensor, greys: int) -> Tensor:
    """Batch x 3 x angles x radii, with another grey map, depth gain, sharpness and noise.

    Channels after the first `greys` hold a difference, whose middle grey means no change.
    """

    def normal(*shape: int) -> Tensor:
        return torch.randn(len(images), *shape or (1, 1, 1), device=images.device)

    strength, x = normal().abs().clamp(max=1.5), images.float() / 255
    blurred = F.avg_pool2d(F.pad(x, (0, 0, 1, 1), "circular"), 3, 1, (0, 1), count_include_pad=False)
    grey, change = x.lerp(blurred, (0.3 * strength * normal()).clamp(max=1)).split([greys, 3 - greys], 1)
    by_depth = F.interpolate(normal(1, 1, 6), (1, x.shape[3]), mode="bilinear", align_corners=True)
    gain = torch.exp(0.12 * normal() + 0.1 * strength * by_depth)
    grey = grey.clamp(0, 1) ** torch.exp((0.15 + 0.1 * strength) * normal())
    grey = gain * (grey + 0.04 * strength * normal() * torch.sin(2 * torch.pi * grey))
    grey = grey + strength * (0.03 * normal() + 0.012 * normal() * normal(1, *x.shape[2:]))
    change = (change - 128 / 255) * gain * torch.exp(0.2 * strength * normal()) + 128 / 255
    return 255 * torch.cat([grey, change], 1).clamp(0, 1).contiguous(memory_format=torch.channels_last)
