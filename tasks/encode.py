"""Encode: each frame that the model has yet to see, with its neighbours, a shard to a Dask task."""

from itertools import batched
from typing import Any

import numpy as np
from dask.threaded import get

from ..models import encoders
from ..models.card import encoders_of
from ..storage.arrays import SHARD, Stack, open_frames
from ..storage.files import remove, scratch
from ..storage.records import Stored
from ..study.stages import Plan
from .progress import tick

_SHARDS_AT_ONCE = 4


def encode(plan: Plan) -> None:
    pullback, frames = plan.pullback, sorted(plan.wanted_frames() - set(plan.viewed_frames()))
    record = Stored(plan.views_key, frames, "")
    if not frames or (pullback.encoding.read() == record and pullback.encoded.exists()):
        return
    names, source = encoders_of(pullback.study.model), open_frames(pullback.frames)
    gated, catheter_px = bool(plan.standing.calibration.gated), np.array(plan.ingested.catheter_px)
    remove(pullback.encoding.path)
    with scratch(pullback.folder) as partial:
        shape = (len(frames), *plan.ingested.shape, encoders.channel_count(names))
        encoded = Stack.create(partial, shape, compress=False)

        def write_shard(number: int) -> None:
            fives = [encoders.key_frames(k, len(source), gated=gated) for k in frames[number * SHARD :][:SHARD]]
            needed = sorted({k for five in fives for k in five})
            images = dict(zip(needed, source.read(needed), strict=True))
            shard = [encoders.encode(names, [images[k] for k in five], catheter_px) for five in fives]
            encoded.write_shard(number, np.stack(shard))

        # A few at a time, so that memory does not grow with the machine's cores and a stop is soon heard.
        for numbers in batched(range(-(-len(frames) // SHARD)), _SHARDS_AT_ONCE, strict=False):
            tick(numbers[0] * SHARD / len(frames))
            graph: Any = {f"encode-{number}": (write_shard, number) for number in numbers}
            get(graph, list(graph))
        # It is checksummed and soon deleted, so it need not be forced to the disk.
        remove(pullback.encoded)
        partial.replace(pullback.encoded)
    pullback.encoding.write(record)
