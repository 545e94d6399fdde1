"""The flows that work pools run. deployments/prefect.yaml names them."""

from pathlib import Path

from prefect import State, flow
from prefect.states import Completed

from ..models.card import Card
from ..storage.files import digest
from ..study.model_store import IN_TRAINING, current_model, list_models, store_folder
from ..study.training_data import find_labels, labels_digest
from ..vessel.errors import PullbackError, UsageError
from .deploying import input_list
from .running import run
from .training import abandon, train


@flow(name="nightly-cohort", persist_result=False)
def nightly_cohort(study: str, device: str = "auto", dask: str | None = None) -> None:
    """The inputs are listed in a file, since Prefect stores a flow's parameters in clear."""
    listing = input_list(Path(study))
    inputs = [
        listing.parent / line.strip() for line in listing.read_text(encoding="utf-8-sig").splitlines() if line.strip()
    ]
    try:
        outcome = run(inputs, study, device=device, dask=dask)
    except UsageError as error:
        message = str(error)
        for number, path in enumerate(inputs, 1):
            message = message.replace(str(path), f"input {number}").replace(path.name, f"input {number}")
        raise UsageError(message) from None
    if outcome.failed:
        raise PullbackError(f"{len(outcome.failed)} failed: {', '.join(outcome.failed)}")


@flow(name="weekly-retraining", persist_result=False)
def weekly_retraining(
    studies: list[str], minutes: float | None = None, slurm: bool = False, sbatch: str = ""
) -> State | None:
    """Fine-tune the current model into a candidate in the store. Nothing is promoted."""
    labels = find_labels(studies)
    seen = labels_digest(labels)
    if not labels or any(Card.read(model).labels_digest == seen for model in list_models().values()):
        return Completed(name="Skipped", message="There are no new labels.")
    family = f"candidate-{digest(sorted(studies))[:4]}"
    out = store_folder() / f"{family}-{seen[:8]}"
    # A killed run on older labels will never be resumed, and its folder holds patients' frames.
    for folder in store_folder().glob(f"{family}-*{IN_TRAINING}"):
        if folder.stem != out.name:
            abandon(folder)
    train([*studies], out, start_from=current_model(), minutes=minutes, slurm=slurm, sbatch=sbatch)
    return None


@flow(name="training", persist_result=False)
def training(
    studies: list[str],
    out: str,
    recipe: str = "post-ivus",
    minutes: float | None = None,
    slurm: bool = False,
    sbatch: str = "",
) -> None:
    train([*studies], out, recipe=recipe, minutes=minutes, slurm=slurm, sbatch=sbatch)
