"""Running a stored model on encoded frames."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from .card import Card
from .mask_predictor import MaskPredictor
from .polar_predictor import PolarPredictor
from .voting import Borders


class Predictor(Protocol):
    def views(self, blocks: Iterable[np.ndarray], catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Iterator[Borders]:
        """The borders in each view, for blocks of encoded frames that follow one another along a pullback."""
        ...


def load_predictor(model: Path, device: torch.device) -> Predictor:
    return (PolarPredictor if Card.read(model).recipe.polar else MaskPredictor)(model, device)
