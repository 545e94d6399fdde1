"""`sources.csv`: the only place in a study that holds the paths of its sources."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, fields

from ..storage.study_folder import Study
from ..storage.tables import append_row, read_table, write_table
from ..vessel.errors import UsageError


@dataclass(frozen=True)
class SourceRow:
    pullback: str  # empty for a file that was skipped
    path: str
    sha256: str = ""
    skipped: str = ""


_COLUMNS = [field.name for field in fields(SourceRow)]


def read_sources(study: Study) -> list[SourceRow]:
    rows = read_table(study.sources_csv)
    if rows and not {"pullback", "path"} <= set(rows[0]):
        raise UsageError("The study's sources.csv was saved in another form. Move it away; a run writes a new one.")
    return [SourceRow(*(row.get(name) or "" for name in _COLUMNS)) for row in rows if row["path"]]


def add_source(study: Study, row: SourceRow) -> None:
    append_row(study.sources_csv, _COLUMNS, astuple(row))


def write_sources(study: Study, rows: Iterable[SourceRow]) -> None:
    """Of the rows for one pullback and path, the last is kept."""
    latest = {(row.path, row.pullback): row for row in rows}
    write_table(study.sources_csv, _COLUMNS, (asdict(latest[key]) for key in sorted(latest)))
