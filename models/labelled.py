"""Labelled frames as a folder of arrays, which training reads without Zarr or pydicom."""

from pathlib import Path

import numpy as np

from .examples import Example

TRAIN, HELD_OUT = "train", "held-out"


def save_example(path: Path, example: Example) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, allow_pickle=False, **vars(example))


def load_example(path: Path) -> Example:
    with np.load(path) as arrays:
        fields = dict(arrays)
    return Example(frames=list(fields.pop("frames")), **fields)


def example_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.npz"))
