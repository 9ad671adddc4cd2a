"""A table's file as sheets of text cells. A CSV file is one sheet, and a workbook has several."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from dsa.errors import InputError
from dsa.grids.readers.files import read_text
from dsa.grids.readers.workbook import is_workbook, read_sheets

MAX_TABLE_MB = 20
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SEPARATORS = ",;\t|"


@dataclass(frozen=True, eq=False)
class TextSheet:
    place: str  # the file, and the sheet of a workbook
    text: str

    def lines(self, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """The cells of each row, with its number."""
        n = 0
        try:
            reader = csv.reader(io.StringIO(self.text), delimiter=separator, skipinitialspace=True, strict=strict)
            for n, cells in enumerate(reader, 1):
                yield n, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise InputError(f"{self.place}, row {n + 1}: is not valid CSV ({error}); check its quotes") from None


def read_text_sheets(path: Path, limit_mb: int = MAX_TABLE_MB) -> list[TextSheet]:
    if is_workbook(path):
        texts = {f"{path}, sheet {name}": _as_csv(rows) for name, rows in read_sheets(path).items()}
    else:
        texts = {str(path): read_text(path, limit_mb)}
    return [TextSheet(place, unicodedata.normalize("NFC", text).replace("\xa0", " ")) for place, text in texts.items()]


def _as_csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_as_text(value) for value in row] for row in rows)
    return text.getvalue()


def _as_text(value: Any) -> str:
    if isinstance(value, timedelta):  # what a spreadsheet makes of the generator 30:1
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"
    return "" if value is None else str(value)
