"""Recording in a study what a source turned out to hold."""

from pathlib import Path

from ..storage.entries import Given
from ..storage.files import remove
from ..storage.records import Reading
from ..storage.sources import Source
from ..storage.study_folder import Pullback, Study
from .intake import Intake
from .labelling import enter
from .source_list import SourceRow, add_source, read_sources, write_sources


def known_reading(study: Study, source: Source, *, redo: bool) -> Reading | None:
    """What the source held when it was last read, if nothing calls for reading it again."""
    reading = study.reading(source.place).read()
    try:
        if not reading or reading.version != source.version():
            return None
    except OSError:
        return None
    pullback = study[reading.pullback]
    if reading.fault:
        return reading if pullback.failure.path.exists() and not redo else None
    return reading if pullback.is_whole() and source.place in (pullback.headers.read() or {}) else None


def record_arrival(study: Study, intake: Intake, source: Source, reading: Reading, *, redo: bool) -> list[str]:
    """Give the names of the flags that were ignored. The reading is written last, so a kill loses nothing."""
    pullback, stand_in, before = study[reading.pullback], study[source.stand_in], study.reading(source.place).read()
    with study.editing():
        ignored = enter(pullback, intake, source.place, redo=redo, inherited=stand_in.given.read())
        if reading.fault:
            pullback.failure.write(reading.fault)
        else:
            pullback.headers.write((pullback.headers.read() or {}) | {source.place: reading.header})
            _forget(stand_in)
            if before and not before.fault and before.pullback != pullback.id:
                _mark_if_unfinished(study[before.pullback], pullback)
        add_source(study, source_row(source, reading))
        study.reading(source.place).write(reading)
    return ignored


def source_row(source: Source, reading: Reading) -> SourceRow:
    return SourceRow(reading.pullback, str(source.path), reading.sha256)


def tidy_sources(study: Study, intake: Intake, readings: dict[str, Reading]) -> None:
    """Rewrite `sources.csv`, and forget each path that gave no frames and is no longer among this run's inputs."""
    rows, looked = [], tuple(f"{folder}/" for folder in intake.folders)
    now = {str(source.path) for source in intake.sources.values()}
    manifests = {row.manifest for each in intake.rows.values() for row in each}

    def superseded(row: SourceRow) -> bool:
        named_by = {each.manifest for each in (study[row.pullback].given.read() or Given()).rows}
        corrected = named_by & manifests and not Path(row.path).is_file()
        return bool(row.path.startswith(looked) or corrected or any(path.startswith(f"{row.path}/") for path in now))

    for row in read_sources(study):
        if row.skipped:
            stays = not row.path.startswith(looked) and row.path not in now
        else:
            pullback = study[row.pullback]
            if row.path not in now and not pullback.frames.exists() and superseded(row):
                _forget(pullback)
            stays = pullback.folder.exists()
        if stays:
            rows.append(row)
    rows += [source_row(intake.sources[place], reading) for place, reading in readings.items()]
    rows += [SourceRow("", str(path), skipped=why) for path, why in intake.skipped.items() if str(path) not in now]
    write_sources(study, rows)


def _forget(stand_in: Pullback) -> None:
    if stand_in.folder.exists() and not stand_in.headers.path.exists():
        remove(stand_in.given.path)
        remove(stand_in.folder)


def _mark_if_unfinished(earlier: Pullback, pullback: Pullback) -> None:
    """A folder that was read while it was being copied gave a pullback with only some of the frames."""
    some, every = (each.frame_marks.read() or [] for each in (earlier, pullback))
    if some and len(some) < len(every) and set(some) <= set(every) and not earlier.reads():
        earlier.study.note("excluded", pullback=earlier.id, why=f"an unfinished copy of {pullback.id}")
        earlier.part_of.write(pullback.id)
    remove(pullback.part_of.path)
