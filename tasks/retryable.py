"""The stages as Prefect tasks. A passing fault is tried again, and a permanent one is not."""

from collections.abc import Callable

from prefect import Task
from prefect.cache_policies import NO_CACHE

from ..vessel.errors import PassingFault
from .analysis import STAGES
from .faults import without_paths
from .run import current

_RETRY_DELAYS_S = [1.0, 4.0]


def retryable[Result](name: str, function: Callable[..., Result]) -> Task[..., Result]:
    """A stage's own record decides what a rerun skips, so Prefect caches nothing."""
    return Task(
        function,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(_RETRY_DELAYS_S),
        retry_delay_seconds=_RETRY_DELAYS_S,
        retry_condition_fn=lambda _task, _run, state: isinstance(state.data, PassingFault),
    )


def _ingest(place: str) -> str:
    return current.get().ingest(place)


def _stage(name: str) -> Task[..., None]:
    def stage(item: str, pullback: str) -> None:
        current.get().analyse(item, name, pullback)

    return retryable(name, stage)


def _aggregate() -> None:
    try:
        current.get().aggregate()
    except OSError as error:
        raise without_paths(error) from None


aggregate = retryable("aggregate", _aggregate)
ingest = retryable("ingest", _ingest)
stages = [_stage(name) for name in STAGES]
