"""PSS/E's free format, shared by RAW and DYR: values parted by commas or blanks, up to a slash."""

import math
import re

from dsa.errors import InputError

# PSS/E writes an apostrophe in a name as it is: 'MILLERS'    ', or '10' WEIR'. So a quote closes its name only if whole
# values follow it, up to the next comma, comment or end of line.
_WHOLE_VALUE = r"""'(?!\s*[,/])[^']*'|"[^"]*"|[^\s,/'"]+"""
_COMMENT = r"/(?![^',]*'\s*,)"
_NAME = rf"'.*?'(?=(?:\s+(?:{_WHOLE_VALUE}))*\s*(?:,|{_COMMENT}|$))"
_PIECE = re.compile(rf"""{_NAME}|'[^']*'|"[^"]*"|[,/]|[^\s,/]+""")
_SEVERAL_VALUES = re.compile(r",\s*'|'\s(.*\s)?'")  # inside what was taken for one name


def split(line: str, place: str) -> tuple[list[str], bool]:
    """The values of a line, quotes kept and "" where one is left out, and whether a slash ended them."""
    values: list[str] = []
    after_comma = True
    for piece in _PIECE.findall(line):
        if piece == "/":
            return values, True
        if piece[0] in "'\"" and (not piece[1:].endswith(piece[0]) or _SEVERAL_VALUES.search(piece[1:-1])):
            raise InputError(f"{place}: its quotes do not pair up; close each name, and take any apostrophe out of it")
        if piece != ",":
            values.append(piece)
        elif after_comma:
            values.append("")
        after_comma = piece == ","
    return values, False


def label(value: str) -> str:
    """A model name, unit id or circuit id, which PSS/E compares without blanks or letter case."""
    return value.strip("'\"").strip().upper()


def number(value: str) -> float | None:
    """None unless it is a finite number. Fortran writes exponents with D as well as E."""
    try:
        result = float(label(value).replace("D", "E"))
    except ValueError:
        return None
    return result if math.isfinite(result) else None
