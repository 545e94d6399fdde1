"""Tables as one Excel workbook, in which text is never run as a formula."""

from collections.abc import Iterable, Mapping
from itertools import batched
from pathlib import Path

from xlsxwriter import Workbook

_MOST_ROWS = 1_000_000  # Excel holds a few more on a sheet.


def write_workbook(
    path: Path, columns: Mapping[str, Mapping[str, str]], tables: Mapping[str, Iterable[Mapping[str, object]]]
) -> None:
    """A sheet for each table, and the sheet `columns`, which defines their columns."""
    meanings = [{"table": t, "column": name, "meaning": text} for t in tables for name, text in columns[t].items()]
    sheets = {name: (list(columns[name]), rows) for name, rows in tables.items()} | {
        "columns": (list(meanings[0]), meanings)
    }
    with Workbook(path, {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}) as book:
        bold = book.add_format({"bold": True})
        for name, (header, rows) in sheets.items():
            lines = ([row.get(column) for column in header] for row in rows)
            for part, block in enumerate(list(batched(lines, _MOST_ROWS, strict=False)) or [()], 1):
                sheet = book.add_worksheet(f"{name} {part}" if part > 1 else name)
                # XlsxWriter would take text in braces for an array formula, whatever its options say.
                sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell) if cell[2] else 0)
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, len(header), 18)
                sheet.write_row(0, 0, header, bold)
                for number, line in enumerate(block, 1):
                    sheet.write_row(number, 0, line)
