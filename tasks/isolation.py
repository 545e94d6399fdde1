"""Decoding in another process, so that a decoder that crashes or hangs costs one pullback and not the night."""

import os
import resource
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

from ..vessel.errors import PullbackError
from .children import end_child, end_with_parent, start_child
from .faults import without_paths
from .progress import listener, tick

SILENCE_S = 120  # A worker reports after every shard.
_MEMORY_LIMIT = 4 << 30
_idle: list[_Worker] = []


class _Worker:
    def __init__(self) -> None:
        self.line, far = Pipe()
        limits = {"OPENCV_IO_MAX_IMAGE_PIXELS": str(8192**2), "OPENBLAS_NUM_THREADS": "1"}
        with far, tempfile.TemporaryFile("a+b") as output:
            options = {"pass_fds": [far.fileno()], "stderr": output, "env": os.environ | limits}
            self.process = start_child(__name__, str(far.fileno()), **options)

    def call(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[str, Any]:
        self.line.send((function, arguments))
        silent_s = share = 0.0
        while silent_s < SILENCE_S:
            tick(share)
            if not self.line.poll(0.25):
                silent_s += 0.25
                continue
            kind, value = self.line.recv()
            if kind != "tick":
                return kind, value
            silent_s, share = 0, value
        raise DecoderLost(f"reading it made no progress for {SILENCE_S:g} s")


class DecoderLost(PullbackError):
    """Not worth another try tonight. The machine may be to blame, though, so the next run has one."""


def isolated[T](function: Callable[..., T], *arguments: object) -> T:
    worker = _take_worker()
    try:
        kind, value = worker.call(function, arguments)
    except BaseException as error:
        end_child(worker.process, 0)
        if isinstance(error, EOFError | ConnectionError):
            raise DecoderLost("the decoder crashed on it") from None
        raise
    _idle.append(worker)
    if kind == "raised":
        raise value
    return value


def decoder_output() -> str:
    """In a worker: what its libraries have printed during this call."""
    return os.pread(2, 1 << 20, 0).decode(errors="replace")


def _take_worker() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if worker.process.poll() is None:
            return worker


def _serve(line: Connection) -> None:
    end_with_parent()
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, resource.RLIM_INFINITY))
    listener.set(lambda share: line.send(("tick", share)))
    while True:
        function, arguments = line.recv()
        os.ftruncate(2, 0)
        try:
            line.send(("returned", function(*arguments)))
        except Exception as error:
            line.send(("raised", without_paths(error)))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
