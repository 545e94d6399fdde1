"""The stream of batches that a model trains on."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from . import mask_objective, polar_objective
from .examples import simulated_examples
from .labelled import load_example
from .recipe import Recipe

_SAMPLES = 4  # taken from each simulated example
_KEPT_PX = 150_000_000  # of labelled frames that stay encoded in memory
_CPU_POOL_BYTES, _GPU_POOL_SHARE = 500_000_000, 0.25


def batches(
    recipe: Recipe, labelled: list[Path], seed: list[int], size: int, device: torch.device, workers: int = 0
) -> Iterator[list[Tensor]]:
    """Endless batches of `size` samples, on the device.

    An example costs far more to simulate than to learn from, so its samples wait in a pool and are shown many times.
    """
    simulated = round(size * recipe.simulated_share) if labelled else size
    supply = _Supply(recipe, labelled, seed, math.ceil(simulated / recipe.reuse), size - simulated)
    pool = Pool(device)
    for fresh, own in DataLoader(supply, None, num_workers=workers, pin_memory=device.type == "cuda"):
        sources = [[part.to(device, non_blocking=True) for part in own]] if own else []
        if fresh:
            pool.add(fresh)
            sources.append(pool.draw(simulated))
        order = torch.randperm(size, device=device)  # so that each pass over a part of the batch sees both kinds
        yield [torch.cat(parts)[order] for parts in zip(*sources, strict=True)]


class Pool:
    """The latest samples, as many as fit. They come in lots of one size."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.parts, self.added = device, list[Tensor](), 0
        self.room_bytes = _CPU_POOL_BYTES
        if device.type == "cuda":
            self.room_bytes = int(_GPU_POOL_SHARE * torch.cuda.mem_get_info(device)[0])

    def add(self, lot: list[Tensor]) -> None:
        size = len(lot[0])
        if not self.parts:
            room = size * max(self.room_bytes // sum(part.nbytes for part in lot), 1)
            self.parts = [part.new_empty((room, *part.shape[1:]), device=self.device) for part in lot]
        for kept, part in zip(self.parts, lot, strict=True):
            kept.narrow(0, self.added % len(kept), size).copy_(part, non_blocking=True)
        self.added += size

    def draw(self, count: int) -> list[Tensor]:
        chosen = torch.randint(min(self.added, len(self.parts[0])), (count,), device=self.device)
        return [part[chosen] for part in self.parts]


@dataclass
class _Supply(IterableDataset):
    """For each step, the samples of some fresh simulated examples, and one sample each of some labelled frames."""

    recipe: Recipe
    labelled: list[Path]
    seed: list[int]
    simulated_a_step: int
    labelled_a_step: int

    def __iter__(self) -> Iterator[list[list[Tensor]]]:
        recipe, worker = self.recipe, get_worker_info()
        if worker:
            cv2.setNumThreads(0)
        family: Any = polar_objective if recipe.polar else mask_objective
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        stream = simulated_examples(int(rng.integers(2**63)), vessels_only=not recipe.polar)
        epochs = (int(k) for _ in itertools.count() for k in rng.permutation(len(self.labelled)))

        @lru_cache(_KEPT_PX // (512 if recipe.polar else recipe.size_px) ** 2 // (worker.num_workers if worker else 1))
        def labelled(index: int, alone: bool) -> Any:
            example = load_example(self.labelled[index])
            return family.prepare(recipe, replace(example, frames=[example.frames[2]] * 5) if alone else example)

        def sampled(prepared: list[Any]) -> list[Tensor]:
            samples = [family.sample(recipe, each, rng) for each in prepared]
            return [torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)]

        while True:
            fresh = [family.prepare(recipe, next(stream)) for _ in range(self.simulated_a_step)]
            # A quarter lose their neighbours, as gated input does.
            own = [labelled(next(epochs), rng.random() < 0.25) for _ in range(self.labelled_a_step)]
            yield [sampled(fresh * _SAMPLES), sampled(own)]
