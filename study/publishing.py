"""Bringing a study's tables and pages up to date with its contours, labels and reads."""

from contextlib import suppress

from ..storage.arrays import DamagedFrames
from ..storage.entries import Lock
from ..storage.files import remove
from ..storage.study_folder import Study
from ..storage.tables import write_table
from .cases import Case, cases_of
from .guards import refuse_if_locked, refuse_other_method
from .measurements import store_measures
from .pages import write_cohort_page, write_pair_page, write_pullback_page
from .serial import Serial, match_record, serials_of
from .tables import columns, tables_of


def lock_note(lock: Lock | None) -> str:
    if lock is None:
        return ""
    return f"locked with --allow-unreviewed: {len(lock.unreviewed)} unreviewed" if lock.unreviewed else "locked"


def store_matches(study: Study, cases: list[Case]) -> list[Serial]:
    serials = serials_of(study, cases)
    for serial in serials:
        if serial.matched:
            match_record(study, serial.pair).write(serial.matched)
    return serials


def publish_tables(study: Study, lock: Lock | None = None) -> tuple[list[Case], list[Serial]]:
    """Readers go on working meanwhile. Whoever changes something publishes afterwards, so the last one is right."""
    with study.publishing():
        refuse_if_locked(study)
        refuse_other_method(study)
        cases = cases_of(study)
        for case in cases:
            with study.editing():
                if case.measured and case.read == case.pullback.read_of_record():
                    store_measures(case.pullback, case.measured, case.read)
        serials = store_matches(study, cases)
        for name, rows in tables_of(cases, serials, lock_note(lock)).items():
            write_table(study.results / f"{name}.csv", list(columns()[name]), rows)
    return cases, serials


def publish_pages(study: Study, cases: list[Case], serials: list[Serial], lock: Lock | None = None) -> None:
    note, kept = lock_note(lock), {"index", "evaluation"}
    for case in cases:
        if case.measured:
            # The next run mends damaged frames, and until then the page stays as it was.
            with suppress(DamagedFrames):
                write_pullback_page(case, note)
            kept.add(case.id)
    for serial in serials:
        if serial.matched:
            with suppress(DamagedFrames):
                write_pair_page(study, serial, note)
            kept.add(serial.pair.name)
    write_cohort_page(study, cases, serials, note, lock.digest if lock else "")
    for page in study.report.glob("p*.html"):
        if page.stem not in kept:
            remove(page)


def publish(study: Study) -> tuple[list[Case], list[Serial]]:
    with study.publishing():
        cases, serials = publish_tables(study)
        publish_pages(study, cases, serials)
    return cases, serials
