"""A model's card: its recipe, what it was trained on, and its scores. Reading one needs no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..vessel.errors import UsageError
from .recipe import Channels, Recipe

CARD, WEIGHTS = "card.json", "weights.safetensors"
SCREEN = "screen"  # in a model that draws masks, the folder of the polar model that gives its findings
STARTER = Path(__file__).parent / "starter"
FORMAT = 1
NOT_EVALUATED = "not evaluated"

Scores = dict[str, float]


@dataclass(frozen=True)
class Card:
    name: str
    recipe: Recipe
    trained_on: str
    examples_seen: int = 0
    evaluation: str = NOT_EVALUATED
    scores: dict[str, Scores] = field(default_factory=dict)  # by test set
    rivals: dict[str, dict[str, Scores]] = field(default_factory=dict)  # by fingerprint: `own` and `rival`
    trained_subjects: list[str] = field(default_factory=list)  # digests of subjects' ids, and pullbacks' ids
    held_out_subjects: list[str] = field(default_factory=list)
    labels_digest: str = ""
    credit: str = ""
    limits: str = "For research only. Not clinically validated."
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Card":
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if fields["format"] > FORMAT:
                raise UsageError("it was made by a later release of ivusflow")
            return cls(**fields | {"recipe": Recipe().changed(fields["recipe"])})
        except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{folder.name} is not a model that can be read: {error}") from None

    def write(self, folder: Path) -> None:
        partial = folder / f".{CARD}"
        partial.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
        partial.replace(folder / CARD)


def _parts(folder: Path) -> list[Path]:
    return [folder] if Card.read(folder).recipe.polar else [folder, folder / SCREEN]


def encoders_of(folder: Path) -> list[Channels]:
    """The encoders whose channels a model takes, in order."""
    return list(dict.fromkeys(encoder for part in _parts(folder) for encoder in Card.read(part).recipe.encoders))


def model_files(folder: Path) -> list[Path]:
    return [part / name for part in _parts(folder) for name in (CARD, WEIGHTS)]


def fingerprint(folder: Path) -> str:
    """A digest of what decides a model's numbers: its weights and recipe, and not its name or scores."""
    digest = hashlib.sha256()
    for part in _parts(folder):
        if not (part / WEIGHTS).is_file():
            raise UsageError(f"The model {folder.name} has no {WEIGHTS}.")
        digest.update(json.dumps(json.loads((part / CARD).read_bytes())["recipe"], sort_keys=True).encode())
        digest.update((part / WEIGHTS).read_bytes())
    return digest.hexdigest()[:12]
