"""How a stage says how far it is, and learns that it should stop."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


class Stopped(BaseException):
    """The run was interrupted. Like KeyboardInterrupt, it is no fault of a pullback's."""


def tick(share: float) -> None:
    """Report the share of the stage that is done. The listener may raise `Stopped`."""
    if report := listener.get():
        report(share)
