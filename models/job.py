"""A training job: a folder that holds all that training needs, and all that it has done so far."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .recipe import Recipe

JOB, CHECKPOINT, DONE = "job.json", "checkpoint.safetensors", "done.json"
START = "start.safetensors"  # weights to start from, if any


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    minutes: float | None = None  # if given, training lasts this long instead of the recipe's steps
    device: str = "auto"
    seed: int = 0

    @classmethod
    def read(cls, folder: Path) -> "Job":
        fields = json.loads((folder / JOB).read_bytes())
        return cls(**fields | {"recipe": Recipe().changed(fields["recipe"])})

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / JOB).write_text(json.dumps(asdict(self), indent=2), encoding="utf-8")
