"""The losses that POST-IVUS compares (its Table 2). Each is a mean over the batch.

`l1` takes one grey-coded channel. The others take logits and shares for outside, wall and lumen.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .recipe import Loss

_SMOOTH = 1e-6


def _overlap(missed: float, added: float) -> Callable[[Tensor, Tensor], Tensor]:
    """One minus the Tversky index of wall and lumen, of which Dice and IoU are cases."""

    def loss(logits: Tensor, shares: Tensor) -> Tensor:
        guess, truth = logits.softmax(1)[:, 1:], shares[:, 1:]
        both, guessed, true = (part.sum((2, 3)) for part in (guess * truth, guess, truth))
        return 1 - ((both + _SMOOTH) / (both + missed * (true - both) + added * (guessed - both) + _SMOOTH)).mean()

    return loss


def _boundary(logits: Tensor, shares: Tensor) -> Tensor:
    """Kervadec et al. (2019): each class's chance times the signed distance, in pixels, from its true region."""
    regions = (shares[:, 1:] > 0.5).flatten(0, 1).cpu().numpy().astype(np.uint8)
    distances = torch.from_numpy(np.stack([_signed_distance(region) for region in regions]))
    return (logits.softmax(1)[:, 1:].flatten(0, 1) * distances.to(logits.device)).mean()


def _signed_distance(region: np.ndarray) -> np.ndarray:
    if region.min() == region.max():
        return np.zeros(region.shape, np.float32)
    outside, inside = (cv2.distanceTransform(m, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for m in (1 - region, region))
    return outside - (inside - 1) * region


_dice = _overlap(0.5, 0.5)
LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "cross-entropy": F.cross_entropy,
    "dice": _dice,
    "iou": _overlap(1, 1),
    "tversky": _overlap(0.7, 0.3),
    "boundary": _boundary,
    "boundary+dice": lambda logits, shares: _dice(logits, shares) + 0.01 * _boundary(logits, shares),
}
