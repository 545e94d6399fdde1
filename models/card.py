"""A model's card: its recipe, what it was trained on, and its scores. Reading one needs no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .recipe import Recipe

CARD, WEIGHTS = "card.json", "weights.safetensors"
STARTER = Path(__file__).parent / "starter"
FORMAT = 1


@dataclass(frozen=True)
class Card:
    name: str
    recipe: Recipe
    trained_on: str
    examples_seen: int
    credit: str = ""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    limits: str = "For research only. Not clinically validated."
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Card":
        fields = json.loads((folder / CARD).read_bytes())
        if fields["format"] > FORMAT:
            raise ValueError("the model was made by a later release of ivusflow")
        return cls(**fields | {"recipe": Recipe(**fields["recipe"])})

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


def fingerprint(folder: Path) -> str:
    """A digest of what decides a model's numbers: its weights and recipe, and not its name or scores."""
    recipe = json.loads((folder / CARD).read_bytes())["recipe"]
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode())
    digest.update((folder / WEIGHTS).read_bytes())
    return digest.hexdigest()
