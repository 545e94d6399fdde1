"""Each pullback of a study as it stands: its labels, its status and its numbers."""

from dataclasses import dataclass
from typing import Literal

from ..storage.entries import Read
from ..storage.files import DamagedRecord
from ..storage.study_folder import Pullback, Study
from .measurements import Measured, current_measures, measure
from .stages import Plan
from .standing import Standing, standing_of


@dataclass(frozen=True)
class Case:
    pullback: Pullback
    standing: Standing
    plan: Plan | None  # None for a source that could not be read
    read: Read | None  # of record
    measured: Measured | None
    failure: str

    @property
    def id(self) -> str:
        return self.pullback.id

    @property
    def status(self) -> Literal["ok", "failed", "excluded"]:
        return "excluded" if self.standing.excluded else "failed" if self.failure else "ok"

    @property
    def reason(self) -> str:
        missing = self.measured.reason if self.measured else ""
        return self.standing.excluded or "; ".join(filter(None, (self.failure or missing, self.standing.conflict)))

    @property
    def approved_by(self) -> str:
        return self.read.reader if self.read and self.measured and self.read.approved == self.measured.seen else ""

    @property
    def title(self) -> str:
        labels = self.standing.labels
        return " · ".join(filter(None, (labels.subject, labels.vessel, labels.visit))) or self.id


def case_of(pullback: Pullback, *, recompute: bool = False) -> Case:
    standing, failure, read = standing_of(pullback), pullback.failure.read() or "", pullback.read_of_record()
    if not (ingested := pullback.ingested.read()):
        return Case(pullback, standing, None, read, None, failure or "its frames are not stored; run it again")
    plan = Plan(pullback, pullback.study.settings.get(), standing, ingested)
    if not plan.has_borders:
        return Case(pullback, standing, plan, read, None, plan.fault or failure or "not analysed yet; run it again")
    try:
        measured = (measure if recompute else current_measures)(plan, read)
    except DamagedRecord:
        return Case(pullback, standing, plan, read, None, "its stored contours are damaged; run it again")
    return Case(pullback, standing, plan, read, None if measured.fault else measured, measured.fault or failure)


def cases_of(study: Study, *, recompute: bool = False) -> list[Case]:
    """In the order of their labels."""

    def order(case: Case) -> tuple[object, ...]:
        labels = case.standing.labels
        return not labels.subject, labels.subject, labels.site, labels.vessel, labels.visit, case.id

    return sorted((case_of(study[each], recompute=recompute) for each in study.ids()), key=order)
