"""Writing CSV tables that programs and spreadsheets read alike."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .files import write_bytes


def table_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    return _lines([columns]) + _lines(map(row.get, columns) for row in rows)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    write_bytes(path, table_bytes(columns, rows))


def append_row(path: Path, columns: Sequence[str], row: Sequence[object]) -> None:
    with path.open("ab") as file:
        file.write(_lines([row] if file.tell() else [columns, row]))


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows of a table that `write_table` wrote; none if it is not there."""
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def _cell(value: object) -> object:
    match value:
        case float():
            return f"{value + 0:.6g}"
        case bool():
            return str(value).lower()
        case str() if value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # A spreadsheet would run it as a formula.
        case _:
            return value
