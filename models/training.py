"""Training a model, from where it was last interrupted."""

import copy
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from . import polar_objective
from .card import WEIGHTS, Card
from .devices import choose_device, mixed_precision
from .examples import Example
from .polar_net import PolarNet
from .recipe import Recipe

_CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_EVERY_S = 120
_REUSE, _POOL = 8, 1500  # An example costs more to simulate than to learn from, so each is shown several times.

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    examples: Callable[[int], Iterator[Example]],
    out: Path,
    *,
    steps: int,
    trained_on: str,
    start_from: Path | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Card:
    """Train for `steps` batches and write a model to `out`. `examples` makes an endless stream from a seed."""
    where = choose_device(device)
    torch.manual_seed(seed)
    out.mkdir(parents=True, exist_ok=True)
    resuming = (out / _CHECKPOINT).exists()
    network = PolarNet(recipe, pretrained=recipe.pretrained and not resuming and not start_from)
    if start_from:
        network.load_state_dict(load_file(start_from / WEIGHTS))
    network = network.to(where, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    average = copy.deepcopy(network)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    first = _resume(out, network, average, optimiser) if resuming else 0

    stream_seed = seed * 10**9 + first
    batches = _batches(examples(stream_seed), recipe, np.random.default_rng([stream_seed, 1]))
    card = Card(out.name, recipe, trained_on, 0)
    saved_at, losses = time.monotonic(), []
    for step, batch in zip(range(first + 1, steps + 1), batches, strict=False):
        images, radii, findings = (part.to(where) for part in batch)
        rate = min(step / 100, 1) * (0.51 + 0.49 * math.cos(math.pi * step / steps))
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
        with mixed_precision(where):
            output = network(images.permute(0, 3, 1, 2))
        loss = polar_objective.loss(output, radii, findings, recipe.grid)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        _follow(average, network, max(0.003, 8 / (step + 7)))
        losses.append(loss.item())
        if step == steps or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
            _checkpoint(out, step, network, average, optimiser)
            card = Card(out.name, recipe, trained_on, step * recipe.batch)
            card.write(out)
            log.info("step %d of %d, loss %.3f", step, steps, np.mean(losses))
            saved_at, losses = time.monotonic(), []
    (out / _CHECKPOINT).unlink()
    return card


def _batches(examples: Iterator[Example], recipe: Recipe, rng: np.random.Generator) -> Iterator[list[Tensor]]:
    pool = deque((next(examples) for _ in range(4 * recipe.batch)), maxlen=_POOL)
    while True:
        pool.extend(next(examples) for _ in range(math.ceil(recipe.batch / _REUSE)))
        chosen = rng.choice(len(pool), recipe.batch, replace=False)
        views = [polar_objective.random_view(pool[k], recipe.grid, rng) for k in chosen]
        yield [torch.from_numpy(np.stack(part)) for part in zip(*views, strict=True)]


@torch.no_grad()
def _follow(average: nn.Module, network: nn.Module, share: float) -> None:
    """The model that is kept is a running average, whose borders swing less than any one step's."""
    for kept, current in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if kept.is_floating_point():
            kept.lerp_(current, share)


def _checkpoint(out: Path, step: int, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors = {"step": torch.tensor(step)} | nn.ModuleList([network, average]).state_dict()
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    _save(tensors, out / _CHECKPOINT)
    _save({k: v.half() if v.is_floating_point() else v for k, v in average.state_dict().items()}, out / WEIGHTS)


def _resume(out: Path, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    tensors = load_file(out / _CHECKPOINT)
    step, saved = int(tensors.pop("step")), optimiser.state_dict()
    parameters = optimiser.param_groups[0]["params"]
    for key in [key for key in tensors if key.startswith("optimiser.")]:
        _, index, name = key.split(".")
        value = tensors.pop(key)
        # The fused optimiser assumes that a moment is laid out in memory as its parameter is.
        laid_out = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
        saved["state"].setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict(saved)
    nn.ModuleList([network, average]).load_state_dict(tensors)
    return step


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial)
    partial.replace(path)
