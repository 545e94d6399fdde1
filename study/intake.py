"""What a run was given: sources, and the manifest rows and flags for each."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..storage.discovery import Finder, Found, Skipped
from ..storage.entries import Row
from ..storage.manifest import is_manifest, read_manifest
from ..storage.sources import Source, place_of
from ..storage.study_folder import PULLBACK_ID, Study
from ..vessel.calibration import Calibration
from ..vessel.errors import UsageError
from .source_list import SourceRow, read_sources


@dataclass
class Intake:
    flags: Calibration
    known: list[SourceRow]
    sources: dict[str, Source] = field(default_factory=dict)  # by place
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by place, or by id for a stored pullback
    skipped: dict[Path, str] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)  # those that were looked through
    absent: set[str] = field(default_factory=set)  # stored pullbacks whose files a manifest names in vain


def gather(inputs: Sequence[Path | str], study: Study, flags: Calibration) -> Intake:
    """Look through the inputs. Nothing is written, so a fault in any of them leaves the study as it was."""
    if fault := flags.implausible():
        raise UsageError(f"{fault}.")
    intake, finder = Intake(flags, read_sources(study)), Finder()
    for given in inputs:
        path = Path(given).resolve()
        if is_manifest(path):
            _gather_manifest(intake, finder, study, path)
            continue
        found = finder.at(path)
        if not found and not path.exists():
            raise UsageError(f"{given} does not exist. If it is on a share, is that mounted?")
        if not _add(intake, found):
            raise UsageError(f"{given} {_instead(found)}." if found else f"{given} is empty. Is its share mounted?")
        intake.folders.append(path)
    return intake


def _gather_manifest(intake: Intake, finder: Finder, study: Study, manifest: Path) -> None:
    anything, place = False, place_of(manifest)
    for text, entry in read_manifest(manifest):
        if PULLBACK_ID.fullmatch(text) and study[text].folder.exists():
            intake.rows.setdefault(text, []).append(Row("", place, entry))
            anything = True
            continue
        path = _locate(manifest.parent, text)
        found = finder.at(path)
        sources = _add(intake, found)
        earlier = [] if sources else _stored_under(intake, study, path)
        for pullback, source in earlier:
            intake.rows.setdefault(pullback, []).append(Row(source, place, entry))
            intake.absent.add(pullback)
        anything = anything or bool(sources or earlier)
        if not sources and not earlier:
            fault = f"the manifest's path {_instead(found) if found else 'was not found'}"
            sources = _add(intake, [Source(path, fault=fault)])
        for source in sources:
            intake.rows.setdefault(source.place, []).append(Row(source.place, place, entry))
    if not anything:
        raise UsageError(f"{manifest.name} names no pullback that exists. Its paths start from its own folder.")


def _instead(found: list[Found]) -> str:
    return f"holds no pullback ({'; '.join(sorted({each.why for each in found if isinstance(each, Skipped)}))})"


def _add(intake: Intake, found: list[Found]) -> list[Source]:
    sources = [each for each in found if isinstance(each, Source)]
    intake.sources |= {source.place: source for source in sources}
    intake.skipped |= {each.path: each.why for each in found if isinstance(each, Skipped)}
    return sources


def _locate(folder: Path, text: str) -> Path:
    """A path as it was typed, perhaps on Windows, where letter case does not matter."""
    path = folder / text.strip('"').replace("\\", "/")
    if not path.exists():
        pattern = glob.escape(str(path.relative_to(path.anchor)))
        if len(alike := list(Path(path.anchor).glob(pattern, case_sensitive=False))) == 1:
            path = alike[0]
    return path.resolve()


def _stored_under(intake: Intake, study: Study, path: Path) -> list[tuple[str, str]]:
    """The stored pullbacks that were last read at or under a path, each with its place."""
    below = f"{path}/"
    places = {place_of(path), *(place_of(row.path) for row in intake.known if row.path.startswith(below))}
    readings = ((study.reading(place).read(), place) for place in sorted(places))
    return [(found.pullback, place) for found, place in readings if found and not found.fault]
