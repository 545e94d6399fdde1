"""The models that a lab keeps by name, and the one that new studies start with."""

import os
import re
import shutil
from pathlib import Path

from platformdirs import user_data_path

from ..models.card import CARD, STARTER, Card, Scores, fingerprint, model_files
from ..storage.files import publish, scratch, write_bytes
from ..vessel.errors import UsageError

IN_TRAINING = ".training"  # ends the name of the folder in which a model is made
_CURRENT = "current.txt"


def store_folder() -> Path:
    return Path(os.environ.get("IVUSFLOW_MODELS") or user_data_path("ivusflow") / "models")


def list_models() -> dict[str, Path]:
    """The bundled model and each one in the store, by name."""
    stored = sorted(card.parent for card in store_folder().glob(f"[!.]*/{CARD}"))
    return {folder.name: folder for folder in stored if folder.suffix != IN_TRAINING} | {"starter": STARTER}


def find_model(name: str | Path) -> Path:
    """A model's folder, from its name or its path."""
    named, path = list_models().get(str(name)), Path(name)
    if not (path / CARD).is_file():
        if named is None:
            raise UsageError(f"There is no model {name}. Give a model's folder, or: {', '.join(list_models())}.")
        return named
    if named and fingerprint(named) != fingerprint(path):
        raise UsageError(f"{name} is both a stored model and another one in this folder. Give a full path.")
    return path.resolve()


def model_card(name: str | Path) -> Card:
    return Card.read(find_model(name))


def current_model() -> Path:
    pointer = store_folder() / _CURRENT
    name = pointer.read_text(encoding="utf-8").strip() if pointer.exists() else "starter"
    if name not in list_models():
        raise UsageError(f"The current model, {name}, is no longer in {store_folder()}. Restore it, or give --model.")
    return list_models()[name]


def copy_model(source: Path, target: Path) -> None:
    if source == target:
        return
    with scratch(target.parent) as partial:
        for file in model_files(source):
            (copy := partial / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        publish(partial, target)


def shortfalls(own: Scores, rival: Scores) -> list[str]:
    """Each way in which a model is worse than its rival on the same frames."""
    found = []
    for border in ("lumen", "eem"):
        overlap, bias = f"{border}_jaccard", f"{border}_area_bias_mm2"
        if own[overlap] < rival[overlap]:
            found.append(f"{overlap} is {own[overlap]} against {rival[overlap]}")
        if abs(own[bias]) > abs(rival[bias]):
            found.append(f"{bias} is {own[bias]} against {rival[bias]}")
    return found


def promote(model: str | Path) -> Path:
    """Make a model the one that new studies start with, if it is no worse than the current one."""
    source, current = find_model(model), current_model()
    own, rival = fingerprint(source), fingerprint(current)
    if own == rival:
        return current
    if not (scores := Card.read(source).rivals.get(rival)):
        raise UsageError(
            f"{source.name} has not been scored beside the current model, {current.name}, on held-out subjects. "
            "Run: ivusflow models compare MODEL STUDY..."
        )
    if worse := shortfalls(scores["own"], scores["rival"]):
        raise UsageError(f"{source.name} is worse than the current model, {current.name}: {'; '.join(worse)}.")
    name = re.sub(r"[^\w-]+", "-", source.name)
    if name in list_models() and fingerprint(list_models()[name]) != own:
        name = f"{name}-{own}"
    copy_model(source, store_folder() / name)
    write_bytes(store_folder() / _CURRENT, f"{name}\n".encode())
    return store_folder() / name
