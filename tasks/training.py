"""The steps of training a model: prepare, fit, evaluate, publish. Each can be done again after a kill."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from ..models.card import SCREEN, STARTER, WEIGHTS, Card, fingerprint
from ..models.examples import Example, simulated_examples
from ..models.job import DONE, JOB, START, Job
from ..models.labelled import HELD_OUT, TRAIN, example_files, load_example
from ..models.recipe import Recipe
from ..storage.entries import Split
from ..storage.files import Record, digest, remove
from ..storage.study_folder import Study
from ..study.model_store import IN_TRAINING, copy_model, current_model
from ..study.split import FEWEST_SUBJECTS, split_subjects, subject_keys
from ..study.training_data import Labelled, examples_of, export_labels, find_labels, labels_digest
from ..vessel.errors import UsageError
from . import slurm
lazy from ..models import networks, scoring, training
lazy from ..models.launch import process_count

_SIMULATED_TEST_SEED, _SIMULATED_TESTS = 7, 50
_IMAGENET = {
    "polar": "timm's resnet18.a1_in1k (Wightman et al. 2021; Apache-2.0), trained on ImageNet-1k",
    "deep-unet": "timm's vgg16.tv_in1k (Simonyan and Zisserman 2015; BSD-3-Clause), trained on ImageNet-1k",
}


@dataclass(frozen=True)
class Request:
    studies: list[Path]
    out: Path
    job: Job
    start_from: Path | None = None
    sbatch: list[str] | None = None  # None to train on this host

    @property
    def folder(self) -> Path:
        """It holds patients' frames, and goes once the model is published."""
        return self.out.with_name(self.out.name + IN_TRAINING)

    @property
    def key(self) -> Record[str]:
        return Record(self.folder / "request.json", str, derived=True)


def prepare(request: Request) -> None:
    """Check the labels, split them by subject, and write the job. The same request as before is resumed."""
    folder, recipe, parent = request.folder, request.job.recipe, request.start_from and Card.read(request.start_from)
    start = request.start_from and fingerprint(request.start_from)
    key = digest(sorted(map(str, request.studies)), replace(request.job, device=""), start)
    if request.key.read() == key and (folder / JOB).exists():
        request.job.write(folder)
        return
    if folder.exists() and not request.key.path.exists() and any(folder.iterdir()):
        raise UsageError(f"Training needs the folder {folder.name}, which holds something else.")
    if parent and _shapes(parent.recipe) != _shapes(recipe):
        raise UsageError(f"The recipe {recipe.name} builds another network than the one in {parent.name}.")
    labels = find_labels(request.studies)
    if request.studies and not labels:
        raise UsageError("There is nothing to train on: no reader of record has traced both borders or approved.")
    discard(folder)
    request.key.write(key)
    split, seen = _split(request, labels, parent), set(parent.trained_subjects if parent else ())
    used = [each for each in labels if each.case.id in split.trained and each.case.id not in split.held_out]
    for each in used:
        export_labels(each, folder / TRAIN)
    for each in labels:
        if each.case.id in split.held_out and not subject_keys(each.case) & seen:
            export_labels(each.for_scoring(), folder / HELD_OUT)
    if labels and not used:
        raise UsageError("There is nothing to train on: every labelled subject is held out.")
    if request.start_from:
        shutil.copyfile(request.start_from / WEIGHTS, folder / START)
    _draft_card(request, labels, used, split, parent).write(folder)
    request.job.write(folder)


def discard(folder: Path) -> None:
    slurm.cancel(folder)
    remove(folder)


def fit(request: Request) -> None:
    if (request.folder / DONE).exists():
        return
    if request.sbatch is not None:
        slurm.train_on_slurm(request.folder, request.sbatch)
    elif process_count(request.job) == 1:
        training.train(request.folder)
    elif subprocess.run([sys.executable, "-m", "ivusflow.models.launch", request.folder], check=False).returncode:
        raise UsageError("Training stopped with the error above. The same command resumes it.")


def evaluate(request: Request) -> None:
    folder, device = request.folder, "cpu" if request.sbatch is not None else request.job.device
    card = replace(Card.read(folder), **json.loads((folder / DONE).read_bytes()))
    if not card.recipe.polar:
        inherited = request.start_from and request.start_from / SCREEN
        copy_model(inherited or STARTER, folder / SCREEN)
    if files := example_files(folder / HELD_OUT):
        card = _beside(card, folder, rival := current_model(), lambda: map(load_example, files), device)
        scores = {"held-out": card.rivals[fingerprint(rival)]["own"]}
        card = replace(card, evaluation=f"on {len(files)} frames of subjects that it never saw", scores=scores)
    elif not request.studies:
        examples = islice(simulated_examples(_SIMULATED_TEST_SEED, vessels_only=True), _SIMULATED_TESTS)
        scores = {"simulated": scoring.score(scoring.predict(folder, examples, device))}
        card = replace(card, evaluation=f"on {_SIMULATED_TESTS} simulated frames, and on no patient", scores=scores)
    card.write(folder)


def publish(request: Request) -> None:
    copy_model(request.folder, request.out)
    remove(request.folder)


def compare_on_held_out(model: Path, studies: list[Path], rival: Path | None, device: str) -> Card:
    """Score two models on the labelled subjects that are held out, and keep the scores in the first one's card."""
    card, rival = Card.read(model), rival or current_model()
    splits = [Study.open(study).split.read() or Split() for study in studies]
    held_out = {*card.held_out_subjects, *(key for split in splits for key in split.held_out)}
    trained = {*card.trained_subjects, *Card.read(rival).trained_subjects}
    labels = [
        each.for_scoring()
        for each in find_labels(studies)
        if (keys := subject_keys(each.case)) & held_out and not keys & trained
    ]
    if not any(each.frames for each in labels):
        raise UsageError("In these studies no reader has drawn on a subject that is held out from both models.")
    card = _beside(card, model, rival, lambda: chain.from_iterable(map(examples_of, labels)), device)
    if model != STARTER:
        card.write(model)
    return card


def _beside(card: Card, model: Path, rival: Path, examples: Callable[[], Iterable[Example]], device: str) -> Card:
    own, other = (scoring.score(scoring.predict(each, examples(), device)) for each in (model, rival))
    return replace(card, rivals=card.rivals | {fingerprint(rival): {"own": own, "rival": other}})


def _shapes(recipe: Recipe) -> dict[str, object]:
    return {name: tensor.shape for name, tensor in networks.build(recipe).state_dict().items()}


def _split(request: Request, labels: list[Labelled], parent: Card | None) -> Split:
    studies, cards = list(map(Study.open, request.studies)), filter(None, (parent, Card.read(current_model())))
    earlier = [study.split.read() or Split() for study in studies]
    earlier += [Split(card.trained_subjects, card.held_out_subjects) for card in cards]
    split = split_subjects((each.case for each in labels), earlier)
    for study in studies:
        study.split.write(split)
    return split


def _draft_card(
    request: Request, labels: list[Labelled], used: list[Labelled], split: Split, parent: Card | None
) -> Card:
    recipe, sources = request.job.recipe, []
    if used:
        sources.append(f"{sum(len(each.frames) for each in used)} readers' frames from {len(used)} pullbacks")
    if not used or recipe.simulated_share:
        sources.append("simulated frames")
    start = _IMAGENET.get(recipe.network) if recipe.pretrained else None
    card = Card(
        request.out.name,
        recipe,
        " and ".join(sources) + (f", starting from {parent.name} (trained on {parent.trained_on})" if parent else ""),
        trained_subjects=sorted(
            {*(parent.trained_subjects if parent else ()), *(k for e in used for k in subject_keys(e.case))}
        ),
        held_out_subjects=split.held_out,
        labels_digest=labels_digest(labels),
        credit=parent.credit if parent else f"Started from {start}." if start else "",
    )
    if labels and len(used) == len(labels):
        return replace(
            card, limits=f"{card.limits} No subject was held out: that takes {FEWEST_SUBJECTS} who are labelled."
        )
    return card
