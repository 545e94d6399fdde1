"""Running stages on a Dask cluster's workers. Prefect's tasks stay on this host, and send plain functions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from distributed import Client, KilledWorker
lazy from distributed.deploy.cluster import Cluster

from ..tasks.progress import tick
from ..tasks.run import Run
from ..vessel.errors import PassingFault, UsageError

_MOST_AT_ONCE = 64
_WAIT_FOR_WORKERS_S = 600  # Jobs that start workers may sit in a queue.


@contextmanager
def on_cluster(run: Run, address: str | Cluster | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        client: Any = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {type(error).__name__}.") from None
    with client:
        if not _has_workers(client):
            raise UsageError(f"The Dask scheduler at {address} has no workers.")
        if not all(client.run(Path.exists, run.study.root).values()):
            raise UsageError("Every Dask worker must see the study, and the sources, at the same paths as this host.")
        run.execute = lambda function, *arguments: _submit(client, function, arguments)
        run.at_once = min(max(2 * len(client.nthreads()), 8), _MOST_AT_ONCE)
        yield


def _submit(client: Client, function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
    """If a worker dies, Dask runs the function on another. A stage publishes last, so that is safe."""
    future, idle_s = client.submit(function, *arguments, pure=False), 0.0
    try:
        while idle_s < _WAIT_FOR_WORKERS_S:
            try:
                return future.result(timeout=0.5)
            except TimeoutError:
                tick(0)
                idle_s = 0 if client.nthreads() else idle_s + 0.5
    except KilledWorker:
        raise PassingFault("Dask workers kept dying on it") from None
    finally:
        future.release()
    raise PassingFault("the Dask cluster has no workers left")


def _has_workers(client: Client) -> bool:
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_S)
    except TimeoutError:
        return False
    return True
