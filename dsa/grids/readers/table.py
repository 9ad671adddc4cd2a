"""Users' tables, as spreadsheets save them: CSV, tab-separated text or .xlsx.

Commas, semicolons, tabs or bars may part the cells. Titles above the header, blank rows, letter case and decimal
commas make no difference. Whatever could be read in two ways is refused, with its row.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dsa.errors import InputError
from dsa.grids.readers.sheets import MAX_TABLE_MB, SEPARATORS, TextSheet, read_text_sheets

MAX_ROWS = 100_000
MAX_TITLE_ROWS = 50
MAX_BLANK_ROWS = 2**20  # a spreadsheet may save its whole height
_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)([eE][+\-−]?0?\d{1,2})?")
_SPREADSHEET_ERROR = re.compile(r"#(N/?[ADV]|[^\sa-z]+[!?])")  # #N/A or #REF!, in any language


@dataclass(frozen=True)
class Row:
    place: str  # file and row, for messages
    cells: dict[str, str]  # by column; empty cells are left out

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def has_number(self, column: str) -> bool:
        return bool(_NUMBER.fullmatch(self.cells.get(column, "")))

    def number(self, column: str, lowest: float = -math.inf, highest: float = math.inf) -> float | None:
        if column not in self.cells:
            return None
        text = self.cells[column]
        plain = text.replace(",", ".").replace("−", "-")
        if not self.has_number(column):
            raise self.error(f"{column}, {text!r}, is not a number")
        if not lowest <= float(plain) <= highest:
            raise self.error(f"{column}, {text}, is not between {lowest:g} and {highest:g}")
        return float(plain)

    def integer(self, column: str) -> int | None:
        if (value := self.number(column, -1e15, 1e15)) is None:
            return None
        text = self.cells[column]
        if not value.is_integer() or re.fullmatch(r"\d{1,3}[.,]000", text):  # 1.000 may be one, or a thousand
            raise self.error(f"{column}, {text!r}, must be a whole number, without separators")
        return int(value)


class _Header(NamedTuple):
    sheet: TextSheet
    separator: str
    row: int
    names: list[str]

    @property
    def place(self) -> str:
        return f"{self.sheet.place}, row {self.row}"

    def row_of(self, sheet: TextSheet, n: int, cells: list[str]) -> Row:
        named = {name: cell for name, cell in zip(self.names, cells, strict=False) if name and cell}
        return Row(f"{sheet.place}, row {n}", named)


def _has_any_number(row: Row) -> bool:
    return any(map(row.has_number, row.cells))


def read_table(
    path: Path,
    required: Collection[str],
    optional: Collection[str] | None = (),
    *,
    likely: Collection[str] = (),
    could_be_data: Callable[[Row], bool] = _has_any_number,
    max_rows: int = MAX_ROWS,
    limit_mb: int = MAX_TABLE_MB,
) -> list[Row]:
    """The rows under the header. Columns are named in lower case with underscores.

    `optional=None` allows any column, and the header is then known by those that are required or `likely`.
    A row above the header, or on another sheet, is a title or a note, unless it `could_be_data`: then it is refused.
    """
    sheets = read_text_sheets(path, limit_mb)
    too_long = InputError(f"{path}: has more than the limit of {max_rows:,} rows")
    if any(sheet.text.count("\n") > max_rows + MAX_BLANK_ROWS for sheet in sheets):
        raise too_long
    known = [*required, *(optional or ()), *likely]
    header = _find_header(path, sheets, required, known)
    _check_header(header.place, header.names, required, None if optional is None else known)
    for row in filter(could_be_data, _rows_outside(sheets, header)):
        raise row.error(
            f"could be data, but is not under the header ({header.place.removeprefix(f'{path}, ')}); "
            "move it below the header, or delete it"
        )
    rows = list(islice(_rows_under(header), max_rows + 1))
    if len(rows) > max_rows:
        raise too_long
    if not rows:
        raise InputError(f"{path}: has no rows under its header")
    _refuse_totals(rows)
    return rows


def rows_of_frame(frame: pd.DataFrame, required: Collection[str], optional: Collection[str]) -> list[Row]:
    """A table in memory, as `read_table` gives a file's."""
    if frame.empty:
        raise InputError("the list is empty")
    names = _names(list(map(str, frame.columns)))
    _check_header("the table", names, required, [*required, *optional])
    texts = frame.astype(object).where(frame.notna(), "").map(lambda cell: str(cell).strip())
    return [
        Row(f"row {label!r}", {name: cell for name, cell in zip(names, cells, strict=True) if cell})
        for label, *cells in texts.itertuples()
    ]


def column_name(cell: str) -> str:
    """`Duration (s)` is the column duration_s."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", cell).lower()))


def require_one_decimal_mark(rows: Sequence[Row], columns: Collection[str]) -> None:
    """Beside 0.98, the flow 1,264 is over a thousand. Beside 0,98 it is 1.264."""

    def first_with(mark: str) -> str | None:
        cells = ((row, column) for row in rows for column in columns if mark in row.cells.get(column, ""))
        return next((f"{row.place}: {column}, {row.cells[column]!r}" for row, column in cells), None)

    if (comma := first_with(",")) and first_with("."):
        raise InputError(
            f"{comma}, has a comma, and other numbers have a point: save them without thousands separators"
        )


def _find_header(path: Path, sheets: list[TextSheet], required: Collection[str], known: list[str]) -> _Header:
    """The row, under any separator, that has the most known column names. Of equals, the widest, then the first."""

    def count_known(header: _Header) -> int:
        return len(set(header.names) & set(known))

    rows = (
        _Header(sheet, separator, n, _names(cells))
        for sheet in sheets
        for separator in SEPARATORS
        for n, cells in islice(sheet.lines(separator, strict=False), MAX_TITLE_ROWS)
    )
    candidates = list(filter(count_known, rows))
    if not candidates:
        raise InputError(
            f"{path}: has no header row with the column {' and '.join(required) or ' or '.join(known[:5])}"
        )
    best = max(candidates, key=lambda header: (count_known(header), len(header.names)))
    for other in candidates:
        is_outside = other.sheet is not best.sheet or other.row < best.row
        # One known name may be chance, as in the title "Name,J. Doe".
        is_header = set(required) <= set(other.names) and count_known(other) >= min(2, count_known(best))
        if is_outside and is_header and sum(map(bool, other.names)) > 1:
            raise InputError(
                f"{other.place}: is a header, and so is {best.place.removeprefix(f'{path}, ')}; "
                "put all rows under one header"
            )
    return best


def _rows_outside(sheets: list[TextSheet], header: _Header) -> Iterator[Row]:
    for sheet in sheets:
        lines = sheet.lines(header.separator)
        if sheet is header.sheet:
            lines = takewhile(lambda line: line[0] < header.row, lines)
        yield from (header.row_of(sheet, n, cells) for n, cells in lines)


def _rows_under(header: _Header) -> Iterator[Row]:
    for n, cells in islice(header.sheet.lines(header.separator), header.row, None):
        is_repeat = cells[:1] and column_name(cells[0]) == header.names[0] and _names(cells) == header.names
        if not any(cells) or _is_comment(cells) or is_repeat:
            continue
        row = header.row_of(header.sheet, n, cells)
        numbered = not header.names[0] and cells[0].isdigit()  # as pandas and R save a table
        if len(row.cells) + numbered < sum(map(bool, cells)):
            raise row.error("has a value under no column; a decimal comma needs quotes, or semicolons between cells")
        yield row


def _names(cells: list[str]) -> list[str]:
    return [column_name(cell) for cell in cells]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:]) and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def _refuse_totals(rows: list[Row]) -> None:
    """A sum of bus numbers may be a bus number too."""
    *others, last = rows
    if len(others) < 2 or not {"total", "totals", "grand total", "sum"} & set(map(str.lower, last.cells.values())):
        return
    for column in filter(last.has_number, last.cells):
        total = sum(row.number(column) or 0 for row in others if row.has_number(column))
        if total and math.isclose(total, last.number(column) or 0, rel_tol=1e-3):
            raise last.error("is a row of totals; delete it")


def _check_header(place: str, header: list[str], required: Collection[str], known: list[str] | None) -> None:
    for name in filter(None, header):
        if known is not None and name not in known:
            hint = "".join(f" Is it {near}?" for near in get_close_matches(name, known, n=1))
            raise InputError(f"{place}: unknown column {name!r}.{hint} The columns are {', '.join(known)}")
        if header.count(name) > 1:
            raise InputError(f"{place}: the column {name} is there twice")
    if missing := [name for name in required if name not in header]:
        raise InputError(f"{place}: the column {' and '.join(missing)} is missing")
