"""The Prefect server that flows report to: the one that PREFECT_API_URL names, or else our own."""

import os
import secrets
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from prefect import get_client
lazy from prefect.events.worker import EventsWorker
lazy from prefect.logging.handlers import APILogWorker
lazy from prefect.settings import temporary_settings

from ..tasks.children import start_child
from ..vessel.errors import UsageError

_START_LIMIT_S = 300


class _OwnServer:
    """On loopback, behind a random password, and ended with this process."""

    def __init__(self) -> None:
        home, self.password = tempfile.mkdtemp(prefix="ivusflow-prefect-"), f"ivusflow:{secrets.token_urlsafe(24)}"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
            "PREFECT_HOME": home,
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        }
        # Callers wait in the socket's queue until the server is ready to answer.
        with socket.create_server(("127.0.0.1", 0)) as listening:
            self.url, number = f"http://127.0.0.1:{listening.getsockname()[1]}/api", listening.fileno()
            options = {"pass_fds": [number], "env": environment, "cwd": home, "stderr": subprocess.DEVNULL}
            self.process = start_child(f"{__package__}.private_server", str(number), home, **options)


_own: _OwnServer | None = None


def start_server() -> _OwnServer | None:
    """Start our own server if it is needed, without waiting for it."""
    global _own
    if os.environ.get("PREFECT_API_URL"):
        return None
    if _own is None or _own.process.poll() is not None:
        _own = _OwnServer()
        for name in ("no_proxy", "NO_PROXY"):
            os.environ[name] = ",".join(filter(None, (os.environ.get(name), "127.0.0.1")))
    return _own


@contextmanager
def prefect_server() -> Iterator[None]:
    """The address is pinned, since Prefect would otherwise obey a Cloud profile."""
    own = start_server()
    settings: dict[Any, Any] = {"api.url": own.url if own else os.environ["PREFECT_API_URL"], "client.max_retries": 2}
    if own:
        # If it is lost it will not come back, so it is not worth waiting for.
        settings |= {"api.auth_string": own.password, "api.key": None, "client.max_retries": 1}
        settings["logging.to_api.enabled"] = False
    with temporary_settings(settings):
        try:
            with get_client({"timeout": _START_LIMIT_S if own else 20}, sync_client=True) as client:
                client.api_version()
        except Exception as error:
            which = "that ivusflow started" if own else "named by PREFECT_API_URL"
            raise UsageError(f"The Prefect server {which} does not answer: {type(error).__name__}.") from None
        try:
            yield
        finally:
            # These run last first, and Prefect's own are registered by now.
            threading._register_atexit(flush_records)  # pyright: ignore[reportAttributeAccessIssue]


def flush_records() -> None:
    """Give the last records a moment to reach the user's server. At exit, Prefect would wait hours for a lost one."""
    for kind in (EventsWorker, APILogWorker):
        senders = list(kind._instances.values())
        kind.drain_all(timeout=5 if os.environ.get("PREFECT_API_URL") else 0)
        for sender in senders:
            if sender._done_event:
                sender._done_event.set()
