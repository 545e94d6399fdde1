"""The stream of batches that a model trains on."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from . import mask_objective, polar_objective
from .examples import simulated_examples
from .labelled import load_example
from .recipe import Recipe

# An example costs more to simulate than to learn from, so each waits in a pool and is shown several times.
_REUSE, _POOL = 8, 1500
_KEPT_PX = 150_000_000  # of labelled frames that stay encoded in memory


@dataclass
class Batches(IterableDataset):
    """Every rank draws the same batch, and gives its own part of it."""

    recipe: Recipe
    labelled: list[Path]
    seed: list[int]
    rank: int = 0
    ranks: int = 1

    def __iter__(self) -> Iterator[list[Tensor]]:
        recipe, worker = self.recipe, get_worker_info()
        workers = worker.num_workers if worker else 1
        family: Any = polar_objective if recipe.polar else mask_objective
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        simulated = round(recipe.batch * recipe.simulated_share) if self.labelled else recipe.batch
        stream = simulated_examples(int(rng.integers(2**63)), vessels_only=not recipe.polar)
        fresh = (family.prepare(recipe, example) for example in stream)
        pool = deque(itertools.islice(fresh, 2 * simulated), _POOL // workers)
        epochs = (int(k) for _ in itertools.count() for k in rng.permutation(len(self.labelled)))

        @lru_cache(_KEPT_PX // (512 if recipe.polar else recipe.size_px) ** 2 // workers)
        def labelled(index: int, alone: bool) -> Any:
            example = load_example(self.labelled[index])
            return family.prepare(recipe, replace(example, frames=[example.frames[2]] * 5) if alone else example)

        while True:
            pool.extend(itertools.islice(fresh, math.ceil(simulated / _REUSE)))
            chosen: list[Any] = [pool[k] for k in rng.choice(len(pool), simulated, replace=False)]
            # A quarter lose their neighbours, as gated input does.
            chosen += [labelled(next(epochs), rng.random() < 0.25) for _ in range(recipe.batch - simulated)]
            order = rng.permutation(recipe.batch)[self.rank :: self.ranks]
            rngs = rng.spawn(recipe.batch)
            samples = [family.sample(recipe, chosen[k], rngs[k]) for k in order]
            yield [torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)]
