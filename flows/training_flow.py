"""The flow that trains a model."""

from contextvars import ContextVar

from prefect import flow

from ..tasks import training
from ..tasks.retryable import retryable

requested: ContextVar[training.Request] = ContextVar("requested")
_STEPS = [
    retryable(step.__name__, step) for step in (training.prepare, training.fit, training.evaluate, training.publish)
]


@flow(name="train", flow_run_name="{model}", persist_result=False)
def training_flow(model: str, recipe: str) -> None:
    """The parameters are only for the record."""
    for step in _STEPS:
        step(requested.get())
