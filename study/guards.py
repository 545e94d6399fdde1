"""When a study may be changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from . import stages


def refuse_if_locked(study: Study) -> None:
    if study.lock.path.exists():
        raise UsageError("The study is locked. To change it, run: ivusflow unlock STUDY --reason TEXT")


def refuse_other_method(study: Study) -> None:
    if study.settings.get().method != stages.METHOD:
        raise UsageError(
            "This release would give other numbers than the one that made the study. "
            "Go on with that release, or analyse every pullback again with: ivusflow run --out STUDY --redo"
        )


@contextmanager
def changing(study: Study) -> Iterator[None]:
    with study.editing():
        refuse_if_locked(study)
        refuse_other_method(study)
        yield
