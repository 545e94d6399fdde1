"""Segment: each view's borders. One pullback at a time holds the device."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..models.voting import Borders
from ..storage.arrays import DamagedFrames, Stack
from ..storage.border_files import load_arrays, save_arrays
from ..storage.files import remove
from ..study.stages import Plan
from ..vessel.errors import PassingFault
from .progress import tick
lazy from ..models.devices import choose_device
lazy from ..models.predictor import Predictor, load_predictor

_BLOCK = 32
_device = threading.Lock()


def segment(plan: Plan, device: str) -> None:
    """Frames that were segmented before keep their borders, so adding one never changes another."""
    pullback, done = plan.pullback, plan.viewed_frames()
    if (waiting := pullback.encoding.read()) and waiting.key == plan.views_key and set(waiting.frames) - set(done):
        blocks = [Borders(**load_arrays(pullback.views)[1])] if done else []
        with _device:
            predictor = predictor_for(pullback.study.model, device)
            for found in predictor.views(_blocks(plan), plan.catheter_mm, plan.pixel_mm):
                blocks.append(found.compact())
                tick(sum(len(each.contours_mm) for each in blocks) / (len(done) + len(waiting.frames)))
        frames, order = np.unique([*done, *waiting.frames], return_index=True)
        save_arrays(pullback.views, plan.views_key, frames.tolist(), vars(Borders.join(blocks)[order]))
    remove(pullback.encoding.path)
    remove(pullback.encoded)


@lru_cache(1)
def predictor_for(model: Path, device: str) -> Predictor:
    return load_predictor(model, choose_device(device))


def _blocks(plan: Plan) -> Iterator[np.ndarray]:
    try:
        encoded = Stack.open(plan.pullback.encoded)
        for start in range(0, len(encoded), _BLOCK):
            yield encoded.read(slice(start, start + _BLOCK))
    except DamagedFrames:
        remove(plan.pullback.encoding.path)
        raise PassingFault("its encoded frames were damaged; run it again") from None
