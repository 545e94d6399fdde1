"""The stages that follow ingestion, as plain functions that a Dask worker can run."""

from collections.abc import Callable
from pathlib import Path

from ..storage.files import remove
from ..storage.study_folder import Study
from ..study.cases import case_of
from ..study.measurements import current_measures, store_measures
from ..study.pages import write_pullback_page
from ..study.stages import Plan
from ..vessel.errors import PullbackError
from .encode import encode
from .faults import without_paths
from .fuse import fuse
from .gate import gate
from .segment import segment

STAGES = ("gate", "encode", "segment", "fuse", "measure", "report")


def measure(plan: Plan) -> None:
    with plan.pullback.study.editing():
        read = plan.pullback.read_of_record()
        store_measures(plan.pullback, measured := current_measures(plan, read), read)
    remove(plan.pullback.failure.path)
    if measured.fault:
        raise PullbackError(measured.fault)


def report(plan: Plan) -> None:
    write_pullback_page(case_of(plan.pullback), "")


def run_stage(name: str, root: Path, pullback: str, device: str) -> None:
    """Each stage looks at its own record, and does nothing if that is current."""
    stages: dict[str, Callable[[Plan], None]] = {
        "gate": gate,
        "encode": encode,
        "segment": lambda plan: segment(plan, device),
        "fuse": fuse,
        "measure": measure,
        "report": report,
    }
    try:
        stages[name](Plan.of(Study(root)[pullback]))
    except Exception as error:
        raise without_paths(error) from None
