"""Locking a study, after which nothing in it changes without a recorded unlock."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

from ..storage import history
from ..storage.entries import Lock
from ..storage.files import Record, file_sha256
from ..storage.history import Event
from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from . import stages
from .guards import changing
from .overview import status_of
from .publishing import publish, publish_pages, publish_tables
from .tables import columns
from .verification import locked_files, verify


def lock(study: Path | str, *, allow_unreviewed: bool = False) -> Lock:
    opened = Study.open(study)
    with opened.running(), opened.publishing(), changing(opened):
        status = status_of(opened, *publish_tables(opened))
        unreviewed = [
            *(f"{pullback} failed, and is not excluded" for pullback in status.failed),
            *(f"{pullback} is not approved" for pullback in status.unapproved),
            *(f"the match of {pair} is not confirmed" for pair in status.unconfirmed),
        ]
        if unreviewed and not allow_unreviewed:
            raise UsageError(_listed("The study is not locked. Settle these, or add --allow-unreviewed:", unreviewed))
        if faults := verify(study):
            raise UsageError(_listed("The study is damaged, and is not locked:", faults))
        made = Lock("", history.user(), history.now(), unreviewed, {})
        opened.note("locked", why=f"--allow-unreviewed, with {len(unreviewed)} unreviewed" if unreviewed else "")
        cases, serials = publish_tables(opened, made)
        files = {path.relative_to(opened.root).as_posix(): file_sha256(path) for path in locked_files(opened)}
        listing = "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(files.items()))
        made = replace(made, digest=hashlib.sha256(listing.encode()).hexdigest(), files=files)
        kept = opened.results / "locked" / made.digest[:12]
        kept.mkdir(parents=True, exist_ok=True)
        for name in columns():
            shutil.copyfile(opened.results / f"{name}.csv", kept / f"{name}.csv")
        Record(kept / "lock.json", Lock).write(made)
        publish_pages(opened, cases, serials, made)
        opened.lock.write(made)
    return made


def unlock(study: Path | str, reason: str) -> None:
    """The locked tables stay in `results/locked`."""
    opened = Study.open(study)
    if not reason.strip():
        raise UsageError("Give the reason for unlocking; it goes into the study's history.")
    with opened.editing():
        if not (made := opened.lock.read()):
            raise UsageError("The study is not locked.")
        opened.note("unlocked", why=reason, digest=made.digest)
        opened.lock.path.unlink()
    if opened.settings.get().method == stages.METHOD:
        publish(opened)


def history_of(study: Path | str) -> list[Event]:
    """Who changed what, when and why."""
    events = list(history.events(Study.open(study).history))
    if None in events:
        raise UsageError(f"Line {events.index(None) + 1} of the study's history is damaged. Run ivusflow verify.")
    return [event for event in events if event]


def _listed(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines])
