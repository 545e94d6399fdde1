"""Checking that a study is as it was written, and that its tables follow from its contours."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import msgspec

from ..models.card import fingerprint
from ..storage import history
from ..storage.arrays import SHARD, sound_alarm
from ..storage.border_files import arrays_intact, arrays_path
from ..storage.entries import Lock
from ..storage.files import DamagedRecord, file_sha256, unseal
from ..storage.study_folder import STUDY_FILE, Pullback, Study
from ..storage.tables import table_bytes
from ..vessel.errors import UsageError
from . import stages
from .cases import cases_of
from .publishing import lock_note
from .serial import serials_of
from .tables import columns, tables_of

_RECORDS = (STUDY_FILE, "pullbacks/*/*.json", "matches/*.json", "entered/**/*.json", "results/locked/*/lock.json")


def verify(study: Path | str) -> list[str]:
    """Each place at which the study is damaged; none if it is whole."""
    try:
        opened = Study.open(study)
    except DamagedRecord:
        return [f"{STUDY_FILE}: its checksum is wrong"]
    faults = [*_records(opened), *_history(opened)]
    with ThreadPoolExecutor() as pool:
        faults += [fault for found in pool.map(_pixels, map(opened.__getitem__, opened.ids())) for fault in found]
    with suppress(DamagedRecord):  # `_records` has named it.
        faults += _locked_files(opened, {fault.split(":")[0].split(",")[0] for fault in faults})
        # Damage to what the tables are made from would only be named again, less exactly.
        if all(fault.startswith("results/") for fault in faults):
            faults += _tables(opened)
    return faults + list(_model(opened))


def locked_files(study: Study) -> list[Path]:
    """All that a lock vouches for. The frames' own digests are among these files."""
    patterns = (STUDY_FILE, "entered/**/*", "matches/*", "models/**/*", "pullbacks/*/*.*", "pullbacks/*/*/zarr.json")
    found = {path for pattern in patterns for path in study.root.glob(pattern)}
    found |= {study.results / f"{name}.csv" for name in columns()}
    return sorted(p for p in found - {study.lock.path, study.split.path} if p.is_file() and p.name[0] != ".")


def _name(study: Study, path: Path) -> str:
    return path.relative_to(study.root).as_posix()


def _records(study: Study) -> Iterator[str]:
    for path in (path for pattern in _RECORDS for path in sorted(study.root.glob(pattern))):
        if unseal(path.read_bytes(), msgspec.Raw) is None:
            yield f"{_name(study, path)}: its checksum is wrong"


def _history(study: Study) -> Iterator[str]:
    events = list(history.events(study.history))
    if not events:
        yield f"{_name(study, study.history)}: it is missing"
    for line, event in enumerate(events, 1):
        if event is None:
            yield f"{_name(study, study.history)}, line {line}: it is changed, or a line before it is gone"
    latest = {(e.pullback, e.who.casefold()) for e in events if e and "read" in e.detail}
    for pullback, reader in sorted(latest):
        if not (path := study[pullback].read_by(reader).path).exists():
            yield f"{_name(study, path)}: the history has work by {reader} on {pullback}, and it is missing"


def _model(study: Study) -> Iterator[str]:
    with suppress(UsageError):
        if fingerprint(study.model) == study.model.name:
            return
    yield f"{_name(study, study.model)}: the model's weights or recipe are changed"


def _pixels(pullback: Pullback) -> list[str]:
    study, faults = pullback.study, []
    for name, (_, sha256) in (pullback.shards.read() or {}).items():
        if not (path := pullback.frames / name).is_file() or file_sha256(path) != sha256:
            level, *place = name.split("/")
            first = int(place[1]) * SHARD + 1 if place[0] == "c" else 0
            where = f" in frames {first} to {first + SHARD - 1}" if first and level == "0" else ""
            faults.append(f"{_name(study, path)}: it is changed or missing{where}; run its source again to mend it")
    if faults:
        sound_alarm(pullback.damaged)
    for record in (pullback.views, pullback.borders):
        if not arrays_intact(record):
            faults.append(f"{_name(study, arrays_path(record, record.get()))}: these contours are changed or missing")
    return faults


def _locked_files(study: Study, named: set[str]) -> Iterator[str]:
    for kept in sorted(study.results.glob("locked/*/lock.json")):
        files = lock.files if (lock := unseal(kept.read_bytes(), Lock)) else {}
        for name, sha256 in files.items():
            copy = kept.with_name(Path(name).name)
            if name.startswith("results/") and not (copy.exists() and file_sha256(copy) == sha256):
                yield f"{_name(study, copy)}: it is not as it was locked"
    if lock := study.lock.read():
        now = {_name(study, path): file_sha256(path) for path in locked_files(study)}
        for name in sorted((set(now) | set(lock.files)) - named):
            if now.get(name) != lock.files.get(name):
                yield f"{name}: it {'is not as it was locked' if name in lock.files else 'was added after the lock'}"


def _tables(study: Study) -> Iterator[str]:
    cases = cases_of(study, recompute=True)
    other = study.settings.get().method != stages.METHOD
    cause = "this release's method gives another row" if other else "it does not follow from the contours"
    for name, rows in tables_of(cases, serials_of(study, cases), lock_note(study.lock.read())).items():
        path = study.results / f"{name}.csv"
        stored = path.read_bytes() if path.exists() else b""
        lines = zip_longest(*(each.splitlines(True) for each in (stored, table_bytes(list(columns()[name]), rows))))
        if line := next((number for number, (a, b) in enumerate(lines, 1) if a != b), None):
            yield f"{_name(study, path)}, line {line}: {cause}"
