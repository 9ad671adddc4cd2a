"""Excel's .xlsx workbooks, as sheets of plain values."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dsa.errors import InputError
from dsa.grids.readers.files import MAX_CASE_MB, read_bytes

Sheet = list[list[Any]]  # rows from the first on, with None for an empty cell


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def sheet_names(path: Path) -> list[str]:
    with _opened(path, results=False) as book:
        return book.sheetnames


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Each sheet by its name. A formula stands for the result that was saved with it."""
    with _opened(path, results=False) as book:
        sheets = {sheet.title: [list(row) for row in sheet.iter_rows(values_only=True)] for sheet in book}
    if any(_is_formula(value) for rows in sheets.values() for row in rows for value in row):
        with _opened(path, results=True) as book:
            for sheet in book:
                _put_results(path, sheet, sheets[sheet.title])
    return sheets


@contextmanager
def _opened(path: Path, *, results: bool) -> Iterator[Any]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_CASE_MB * 2**20:
            raise InputError(f"{path}: unpacks to more than the limit of {MAX_CASE_MB} MB")
        book = openpyxl.load_workbook(content, read_only=True, data_only=results)
        for sheet in book:
            sheet.reset_dimensions()  # some programs state too small a size, which would cut the sheet short
        yield book
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, ValueError):
        raise InputError(f"{path}: is not an xlsx workbook, or is damaged") from None


def _is_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")  # an array formula has a range


def _put_results(path: Path, sheet: Any, rows: Sheet) -> None:
    for values, cells in zip(rows, sheet.iter_rows(), strict=True):
        for column, cell in enumerate(cells):
            if cell.value is None and values[column] is not None and cell.data_type != "str":  # "str": the result is ""
                raise InputError(
                    f"{path}, sheet {sheet.title}, cell {cell.coordinate}: has a formula with no result; "
                    "open the workbook in a spreadsheet program, and save it again"
                )
            values[column] = cell.value
