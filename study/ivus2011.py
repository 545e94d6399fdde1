"""The IVUS-2011 challenge's data set B (Balocco et al. 2014), with its official split."""

import re
from pathlib import Path

import numpy as np

from ..models.examples import Example
from ..models.labelled import HELD_OUT, TRAIN, save_example
from ..storage.recording import decode_grey
from ..vessel.errors import UsageError
from .training_data import traced_findings

_SIDE_PX, _PIXEL_MM = 384, 0.026


def export_ivus2011(root: Path | str, out: Path | str) -> dict[str, int]:
    """Write the frames as labelled arrays, and give how many each part has: 109 and 326 in the whole set.

    A frame is for training if it lies under a folder with `train` in its name, even if a test folder repeats it.
    """
    found: dict[str, dict[str, Path]] = {TRAIN: {}, HELD_OUT: {}}
    for path in sorted(Path(root).glob("**/DCM/frame_*_003.png")):
        if decode_grey(path.read_bytes(), 0).shape == (_SIDE_PX, _SIDE_PX):  # Set A is larger.
            training = re.search("train", str(path.relative_to(root)), re.IGNORECASE)
            found[TRAIN if training else HELD_OUT][path.stem] = path
    found[HELD_OUT] = {name: path for name, path in found[HELD_OUT].items() if name not in found[TRAIN]}
    if not all(found.values()):
        raise UsageError(f"{root} needs a training folder and a test folder, each with DCM and LABELS of set B.")
    for part, paths in found.items():
        for name, path in paths.items():
            save_example(Path(out) / part / f"{name}.npz", _example(path))
    return {part: len(paths) for part, paths in found.items()}


def _example(middle: Path) -> Example:
    pixel_mm, labels = np.full(2, _PIXEL_MM), middle.parent.with_name("LABELS")
    try:
        frames = [decode_grey(middle.with_stem(f"{middle.stem[:-1]}{k}").read_bytes(), k) for k in range(1, 6)]
        lumen, eem = (np.loadtxt(labels / f"{name}_{middle.stem}.txt", delimiter=",") for name in ("lum", "med"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{middle.name} lacks a neighbour or a label that can be read: {error}") from None
    return Example(
        frames, pixel_mm, pixel_mm * (_SIDE_PX - 1) / 2, lumen * pixel_mm, eem * pixel_mm, traced_findings(len(eem))
    )
