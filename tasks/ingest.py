"""Ingest: a source's frames into the study, grey and without overlays. It runs in an isolated worker."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
from filelock import FileLock

from ..storage.arrays import SHARD, FrameWriter
from ..storage.files import file_sha256, publish, remove, scratch
from ..storage.recording import Recording
from ..storage.records import Ingested, Reading
from ..storage.sources import Source
from ..storage.study_folder import Pullback, Study
from ..vessel.errors import PassingFault, PullbackError
from ..vessel.overlays import OverlayMask, find_overlays, sample_pairs
from .isolation import decoder_output
from .progress import tick


def read_source(root: Path, source: Source) -> Reading:
    """Store the source's frames unless the study has them. A source that cannot be read gives a fault."""
    study, version, sha256 = Study(root), source.version(), ""
    try:
        with _as_damage():
            sha256 = source.sha256(lambda: tick(0))
            recording = source.open()
        # A copy of a file that is already stored need not be decoded.
        copied = study.reading(sha256).read() if source.kind == "dicom" else None
        if copied and study[copied.pullback].is_whole():
            reading = Reading(version, copied.pullback, sha256, recording.header)
        else:
            reading = Reading(version, _store(study, source, recording, version), sha256, recording.header)
            if source.kind == "dicom":
                study.reading(sha256).write(reading)
    except PullbackError as error:
        reading = Reading(version if source.files else "", source.stand_in, sha256, fault=str(error))
    _refuse_if_changed(source, version)
    return reading


def _store(study: Study, source: Source, recording: Recording, version: str) -> str:
    mask, marks = _overlays(recording), []
    with scratch(study.root / "pullbacks") as partial:
        writer = FrameWriter(partial, recording.count, recording.shape)
        shard = np.empty((SHARD, *recording.shape), np.uint8)
        for number, frames in enumerate(batched(_frames(recording, range(recording.count)), SHARD, strict=False)):
            for frame, masked in zip(frames, shard, strict=False):
                marks.append(hashlib.sha256(np.ascontiguousarray(frame)).hexdigest())
                mask.apply(frame, masked)
            writer.write_shard(number, shard[: len(frames)])
            tick(len(marks) / recording.count)
        # libjpeg only warns of a frame whose data runs out, and fills in the rest.
        if re.search("Corrupt JPEG data: (premature end|bad Huffman|found marker)|Premature end", decoder_output()):
            raise PullbackError("a frame is damaged or cut short")
        _refuse_if_changed(source, version)
        pullback = study["p" + hashlib.sha256(f"{recording.shape}{marks}".encode()).hexdigest()[:12]]
        _publish(pullback, partial, Ingested(recording.count, recording.shape, mask.catheter_px, mask.reach_px), marks)
    return pullback.id


def _publish(pullback: Pullback, partial: Path, ingested: Ingested, marks: list[str]) -> None:
    pullback.folder.mkdir(exist_ok=True)
    with FileLock(pullback.folder / ".lock"):
        if pullback.is_whole():
            return
        shards = {}
        for path in sorted(each for each in partial.glob("*/**/*") if each.is_file()):
            shards[path.relative_to(partial).as_posix()] = (path.stat().st_size, file_sha256(path))
            tick(1)
        publish(partial, pullback.frames)
        pullback.shards.write(shards)
        pullback.frame_marks.write([mark[:8] for mark in marks])
        pullback.ingested.write(ingested)
        remove(pullback.damaged)


def _overlays(recording: Recording) -> OverlayMask:
    pairs = sample_pairs(recording.count)
    wanted = sorted({frame for pair in pairs for frame in pair})
    samples = dict(zip(wanted, _frames(recording, wanted), strict=True))
    x_mm, y_mm = recording.header.calibration.pixel_mm or (1, 1)
    aspect = y_mm / x_mm if 0.25 < y_mm / x_mm < 4 else 1
    return find_overlays([(samples[a], samples[b]) for a, b in pairs], recording.header.scan_px, aspect)


def _frames(recording: Recording, wanted: range | list[int]) -> Iterator[np.ndarray]:
    with _as_damage():
        frames = recording.frames(wanted if isinstance(wanted, range) else set(wanted))
        for index, frame in zip(wanted, frames, strict=True):
            if frame.shape != recording.shape:
                raise PullbackError(f"frame {index + 1} is not of the size that the pullback starts with")
            if not isinstance(wanted, range):
                tick(0)
            yield frame


def _refuse_if_changed(source: Source, version: str) -> None:
    if source.version() != version:
        raise PassingFault("it changed while it was read, and may still be being copied")


@contextmanager
def _as_damage() -> Iterator[None]:
    """Parsers fail in many ways on a damaged file. Only the system's own errors may pass."""
    try:
        yield
    except PullbackError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise PullbackError("the file is damaged or cut short: its header and frames do not fit together") from None
