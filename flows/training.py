"""Training a model, and comparing it with another."""

import shlex
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..models.card import Card
from ..models.job import Job
from ..models.recipe import load_recipe
from ..study.model_store import find_model
from ..vessel.errors import UsageError
from .server import prefect_server, start_server
lazy from ..models.devices import choose_device
lazy from ..storage.study_folder import Study
lazy from ..tasks.training import Request, compare_on_held_out, discard
lazy from .training_flow import requested, training_flow


def train(
    studies: list[Path | str] | Path | str,
    out: Path | str,
    *,
    recipe: Path | str | None = None,
    start_from: Path | str | None = None,
    minutes: float | None = None,
    slurm: bool = False,
    sbatch: str = "",
    device: str = "auto",
) -> Card:
    """Train on the studies' labels, or on the simulator if there are no studies, and write a model to `out`."""
    out, parent = Path(out).resolve(), find_model(start_from) if start_from else None
    roots = [Study.open(each).root for each in ([studies] if isinstance(studies, Path | str) else studies)]
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise UsageError(f"{out} exists. A model is never written over, so give --out a new folder.")
    if minutes is not None and not minutes > 0:
        raise UsageError("--minutes must be above 0.")
    chosen = load_recipe(recipe or "polar")
    if parent and not recipe:
        chosen = Card.read(parent).recipe.for_tuning()
    start_server()
    options = None
    if slurm or sbatch:
        asks_for_gpus = device == "cpu" or any(word in sbatch for word in ("--gres", "--gpus", "-G"))
        options = ["--gres=gpu:1"] * (not asks_for_gpus) + shlex.split(sbatch)
    else:
        choose_device(device)
    try:
        lock = _lock(out).acquire()
    except Timeout:
        raise UsageError(f"Another process is training {out.name}.") from None
    with lock, prefect_server(), requested.set(Request(roots, out, Job(chosen, minutes, device), parent, options)):
        training_flow(out.name, chosen.name)
    return Card.read(out)


def abandon(folder: Path) -> None:
    """Delete the folder of an unfinished training, unless a process is at work on it."""
    with suppress(Timeout), _lock(folder.with_suffix("")):
        discard(folder)


def _lock(out: Path) -> FileLock:
    return FileLock(out.with_name(f".{out.name}.lock"), blocking=False)


def compare_models(
    model: Path | str, studies: list[Path | str], *, rival: Path | str | None = None, device: str = "auto"
) -> Card:
    """Score a model beside the current one, or `rival`, on the studies' held-out subjects."""
    return compare_on_held_out(
        find_model(model), list(map(Path, studies)), find_model(rival) if rival else None, device
    )
