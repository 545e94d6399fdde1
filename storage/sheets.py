"""Reading a table as people save it: CSV with any common separator, or an Excel workbook."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from unicodedata import normalize

from python_calamine import CalamineError, CalamineWorkbook, CellError

from ..vessel.errors import UsageError

_FORMULA_ERROR = re.compile(r"#(N/A|DIV/0!|[A-Z]{3,}[!?])")
_KEYWORDS = ("vessel", "arm")
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"} | _WORKBOOK_SUFFIXES


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[tuple[int, dict[str, str]]]:
    """The rows under the header that has the `required` columns, each with its row number."""
    rows = _rows(path, required)
    for (number, row), name in product(rows, (*required, *optional)):
        if (text := row.get(name, "")) == "#N/A" and name in optional:  # a lookup that had nothing to give
            row[name] = ""
        elif _FORMULA_ERROR.fullmatch(text):
            raise UsageError(f"{path.name}, row {number}: {name} is {text}, which a formula gives when it fails.")
    return rows


def _rows(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    best: list[str] = []
    for rows in _candidates(path):
        for at, row in enumerate(rows):
            names = [re.sub(r"[^a-z0-9]+", "_", cell.lower()).strip("_") for cell in row]
            if set(required) <= set(names):
                return list(_records(path, names, rows, at))
            best = max(best, names, key=lambda found: len(set(found) & set(required)))
    missing = ", ".join(name for name in required if name not in best)
    raise UsageError(f"{path.name} has no column named {missing}. Its header needs {', '.join(required)}.")


def _records(path: Path, names: list[str], rows: list[list[str]], at: int) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise UsageError(f"{path.name} has two columns named {twice[0]}.")
    for number, row in enumerate(rows[at + 1 :], at + 2):
        cells = [" ".join(cell.split()) if "\n" in cell else cell.strip("\0").strip() for cell in row]
        cells = [re.sub(r"^'(?=[-=+@])", "", cell) for cell in cells]  # as a spreadsheet is told that it is text
        if any(cells[len(names) :]):
            raise UsageError(
                f"{path.name}, row {number}, has more cells than the header. Quote any value that holds a comma."
            )
        if any(cells) and row != rows[at] and cells[0].casefold().rstrip(":") not in ("total", "totals"):
            record = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            # `LAD.` must not become another vessel, nor `drug.` a third arm.
            yield number, record | {k: normalize("NFKC", record[k]).rstrip(".") for k in _KEYWORDS if k in record}


def _candidates(path: Path) -> Iterator[list[list[str]]]:
    """Each way to see the file as rows: a workbook's sheets, or text cut at each separator."""
    try:
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            book = CalamineWorkbook.from_path(path)
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                yield [[_text(cell) for cell in row] for row in rows]
        else:
            text = path.read_text(encoding="utf-8-sig")
            for separator in ",;\t|":
                yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except UnicodeDecodeError:
        raise UsageError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None
    except (CalamineError, csv.Error) as error:
        raise UsageError(f"{path.name} cannot be read as a table: {error}") from None


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
