"""The flow for a cohort, and inside it one for each pullback."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from prefect import Flow, Task, flow

from ..storage.arrays import DamagedFrames
from ..tasks import retryable
from ..tasks.progress import Stopped
from ..tasks.run import current
from ..vessel.errors import PassingFault, PullbackError, UsageError


@flow(name="pullback", flow_run_name="{item}", persist_result=False, validate_parameters=False)
def pullback_flow(item: str) -> None:
    run, pullback = current.get(), None
    try:
        pullback = _call(retryable.ingest, item) if item in run.intake.sources else item
        with run.holding(pullback):
            try:
                _analyse(item, pullback)
            except DamagedFrames:
                if not (place := run.source_of(pullback)):
                    raise
                _call(retryable.ingest, place)
                _analyse(item, pullback)
            run.failures.pop(pullback, None)
    except (PullbackError, PassingFault) as error:
        run.fail(item, pullback, str(error))
        raise


@flow(name="cohort", persist_result=False, validate_parameters=False)
def cohort_flow(study: str) -> None:
    """`study` is only for the record. The items are the current run's."""
    run = current.get()
    pool = ThreadPoolExecutor(run.at_once)
    try:
        for done in [pool.submit(copy_context().run, _pullback, item) for item in run.items]:
            done.result()
    except BaseException:
        run.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    _call(retryable.aggregate)
    if run.failed:
        raise PullbackError(f"{len(run.failed)} failed: {', '.join(run.failed)}")


def run_cohort() -> None:
    with suppress(PullbackError):
        _call(cohort_flow, str(current.get().study.root))


def _analyse(item: str, pullback: str) -> None:
    for stage in retryable.stages:
        _call(stage, item, pullback)


def _pullback(item: str) -> None:
    """One bad pullback never stops the others."""
    with suppress(PullbackError, PassingFault, Stopped):
        _call(pullback_flow, item)
    current.get().progress(item, "done", 1)


def _call(step: Flow[..., Any] | Task[..., Any], *arguments: str) -> Any:
    """If the server is lost, the night's work goes on without it. Every step can safely be done twice."""
    run = current.get()
    if run.orchestrated:
        try:
            return step(*arguments)
        except PullbackError, PassingFault, UsageError:
            raise
        except Exception:
            run.orchestrated = False
    return step.fn(*arguments)
