"""Helper processes that end with their parent, however that ends."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

_children: set[subprocess.Popen[Any]] = set()


def start_child(module: str, *arguments: str, **options: Any) -> subprocess.Popen[Any]:
    """Run a module in a process group of its own, where Ctrl-C does not reach it."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    _children.add(child := subprocess.Popen(command, start_new_session=True, **streams | options))
    return child


def end_with_parent(tidy: Callable[[], object] = lambda: None) -> None:
    """For the child to call first. Its standard input closes when the parent dies or lets go."""

    def watch() -> None:
        os.read(0, 1)
        tidy()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def end_child(child: subprocess.Popen[Any], grace_s: float = 1) -> None:
    assert child.stdin
    child.stdin.close()
    try:
        child.wait(grace_s)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
    _children.discard(child)


@atexit.register
def end_children() -> None:
    for child in list(_children):
        end_child(child, 0.5)
