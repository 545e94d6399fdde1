"""The trainer of every recipe: `python -m ivusflow.models.training JOB`, alone or under torchrun.

It goes on from the job's last checkpoint, and leaves the weights in the job's folder.
"""

import copy
import json
import logging
import math
import os
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..vessel.errors import UsageError
from . import networks
from .batches import batches
from .card import WEIGHTS
from .checkpoints import load_checkpoint, save_checkpoint, save_tensors
from .devices import choose_device, mixed_precision, place
from .job import CHECKPOINT, DONE, START, Job
from .labelled import TRAIN, example_files
from .mask_objective import MaskObjective
from .polar_objective import PolarObjective
from .ranks import Ranks, join_ranks
from .recipe import Recipe

log = logging.getLogger(__name__)


def train(folder: Path) -> None:
    job = Job.read(folder)
    with join_ranks(choose_device(job.device)) as ranks:
        if job.recipe.batch % ranks.count:
            raise UsageError(f"A batch of {job.recipe.batch} cannot be shared among {ranks.count} processes.")
        _train(folder, job, ranks)


def objective_for(recipe: Recipe, nets: nn.ModuleDict, ranks: Ranks) -> nn.Module:
    objective = (PolarObjective if recipe.polar else MaskObjective)(recipe, nets)
    ranks.share_normalisation(objective)
    return place(objective, ranks.device)


def find_gradients(objective: nn.Module, batch: list[Tensor], a_pass: int, ranks: Ranks) -> Tensor:
    """Leave the gradients of the whole batch's loss in the parameters, and give this rank's loss."""
    objective.zero_grad()
    total = torch.zeros((), device=ranks.device)
    for parts in zip(*(part.split(a_pass) for part in batch), strict=True):
        with mixed_precision(ranks.device):
            loss = objective(*parts)
        loss = loss * len(parts[0]) / len(batch[0])
        loss.backward()
        total += loss.detach()
    ranks.average([each.grad for each in objective.parameters() if each.grad is not None])
    return total


def learning_rate(recipe: Recipe, step: int, done: float) -> float:
    """The rate at `step`, counted from 0, when the share `done` of training lies behind."""
    match recipe.schedule:
        case "constant":
            return recipe.learning_rate
        case "tenth-every-2000":
            return recipe.learning_rate * 0.1 ** (step // 2000)
        case "cosine":
            return recipe.learning_rate * min((step + 1) / 100, 1) * (0.51 + 0.49 * math.cos(math.pi * done))


def _train(folder: Path, job: Job, ranks: Ranks) -> None:
    recipe, labelled = job.recipe, example_files(folder / TRAIN)
    torch.manual_seed(job.seed)
    resuming, tuning = (folder / CHECKPOINT).exists(), (folder / START).exists()
    nets = networks.build(recipe, pretrained=recipe.pretrained and not resuming and not tuning)
    if tuning:
        nets.load_state_dict(load_file(folder / START))
    average = place(copy.deepcopy(nets), ranks.device)
    objective = objective_for(recipe, nets, ranks)
    optimiser = torch.optim.AdamW(objective.parameters(), weight_decay=recipe.weight_decay, fused=True)
    state = nn.ModuleList([objective, average])
    step, spent_s = load_checkpoint(folder / CHECKPOINT, state, optimiser) if resuming else (0, 0.0)
    log.info("starting from step %d", step)

    steps = math.ceil(recipe.epochs * len(labelled) / recipe.batch) or recipe.steps
    gpu = ranks.device.type == "cuda"
    workers = min((os.cpu_count() or 1) // ranks.count - 1, 24) if gpu else 0
    seed = [job.seed, step, ranks.own]
    torch.manual_seed(hash(tuple(seed)))
    kept, current = ([v for v in each.state_dict().values() if v.is_floating_point()] for each in (average, nets))
    stream = batches(recipe, labelled, seed, recipe.batch // ranks.count, ranks.device, max(workers, 0))
    batch, a_pass = next(stream), _samples_a_pass(recipe, ranks)
    began, saved_s, losses = time.monotonic() - spent_s, spent_s, []
    while (done := spent_s / 60 / job.minutes if job.minutes else step / steps) < 1:
        optimiser.param_groups[0]["lr"] = learning_rate(recipe, step, done)
        losses.append(find_gradients(objective, batch, a_pass, ranks))
        if recipe.polar:
            nn.utils.clip_grad_norm_(objective.parameters(), 5)
        optimiser.step()
        step, batch = step + 1, next(stream)
        # The model that is kept is a running average, whose borders swing less than any one step's.
        get_ema_multi_avg_fn(1 - max(0.003, 8 / (step + 7)))(kept, current, step)
        spent_s = ranks.mean(time.monotonic() - began)  # so that all ranks stop at one step
        if spent_s - saved_s > _checkpoint_gap_s(saved_s) and ranks.own == 0:
            log.info("step %d, %.0f%% done, loss %.3f", step, 100 * done, _finite(torch.stack(losses).mean()))
            save_checkpoint(folder / CHECKPOINT, step, spent_s, state, optimiser)
            saved_s, losses = spent_s, []
    if ranks.own == 0:
        halved = {k: _finite(v.half()) if v.is_floating_point() else v for k, v in average.state_dict().items()}
        save_tensors(halved, folder / WEIGHTS)
        (folder / DONE).write_text(json.dumps({"examples_seen": step * recipe.batch}), encoding="utf-8")


def _samples_a_pass(recipe: Recipe, ranks: Ranks) -> int:
    """A GPU idles on small parts of a batch, so it takes the recipe's number for each 10 GB that it has."""
    memory = torch.cuda.mem_get_info(ranks.device)[1] if ranks.device.type == "cuda" else 0
    return recipe.batch_a_pass * max(int(ranks.mean(memory / 1e10)), 1)


def _checkpoint_gap_s(spent_s: float) -> float:
    """Soon at first, so that a job with a short time limit gets somewhere, and then once a minute."""
    return min(max(spent_s, 5), 60)


def _finite(tensor: Tensor) -> Tensor:
    if not tensor.isfinite().all():
        raise UsageError("Training diverged. Lower the recipe's learning_rate.")
    return tensor


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
    try:
        train(Path(sys.argv[1]))
    except UsageError as error:
        sys.exit(str(error))
