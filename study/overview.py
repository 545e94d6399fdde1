"""What is new in a study, what failed, and what awaits a person."""

from dataclasses import dataclass
from pathlib import Path

from ..storage.records import Runs
from ..storage.study_folder import Study
from .cases import Case, cases_of
from .publishing import lock_note
from .serial import Serial, serials_of


@dataclass(frozen=True)
class Status:
    ok: list[str]
    new: list[str]  # added by the last run
    failed: dict[str, str]  # with the reason, as below
    excluded: dict[str, str]
    incomplete: dict[str, str]  # measured, but without volumes or with labels in conflict
    unlabelled: list[str]
    unapproved: list[str]
    unconfirmed: list[str]  # pairs of visits
    without_endpoint: dict[str, str]
    titles: dict[str, str]  # each pullback's labels
    lock: str
    report: Path


def status(study: Path | str) -> Status:
    """Reads the study, and changes nothing."""
    opened = Study.open(study)
    cases = cases_of(opened)
    return status_of(opened, cases, serials_of(opened, cases))


def status_of(study: Study, cases: list[Case], serials: list[Serial]) -> Status:
    ok, new = [case for case in cases if case.status == "ok"], set((study.runs.read() or Runs()).new)
    labels = {case.id: case.standing.labels for case in ok}
    return Status(
        ok=[case.id for case in ok],
        new=[case.id for case in cases if case.id in new],
        failed={case.id: case.reason for case in cases if case.status == "failed"},
        excluded={case.id: case.reason for case in cases if case.status == "excluded"},
        incomplete={case.id: case.reason for case in ok if case.reason},
        unlabelled=[name for name, each in labels.items() if not (each.subject and each.visit and each.vessel)],
        unapproved=[case.id for case in ok if not case.approved_by],
        unconfirmed=[_title(each) for each in serials if each.awaits_confirmation],
        without_endpoint={_title(each): each.reason for each in serials if each.reason},
        titles={case.id: case.title for case in cases if case.title != case.id},
        lock=lock_note(study.lock.read()),
        report=study.report / "index.html",
    )


def _title(serial: Serial) -> str:
    labels = serial.pair.labels
    return " · ".join(filter(None, (labels.site * serial.pair.shared_id, labels.subject, labels.vessel, labels.visit)))
