"""Opening users' files, within limits of size."""

import math
import tomllib
from pathlib import Path
from typing import Any

import charset_normalizer

from dsa.errors import InputError

MAX_CASE_MB = 100
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # the last takes any bytes


def read_bytes(path: Path, limit_mb: int = MAX_CASE_MB) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit_mb * 2**20 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > limit_mb * 2**20:
        raise InputError(f"{path}: is larger than the limit of {limit_mb} MB")
    if not content.strip():
        raise InputError(f"{path}: is empty")
    return content


def read_text(path: Path, limit_mb: int = MAX_CASE_MB) -> str:
    return as_text(path, read_bytes(path, limit_mb))


def as_text(path: Path, content: bytes) -> str:
    """With Unix line ends, and without the mark that DOS programs end a file with."""
    # Files of numbers have too few words to guess from, so the library samples none, and takes the first that fits.
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    text = str(matches.best()).replace("\r\n", "\n").replace("\r", "\n").replace("\x1a", "")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: has a NUL character, so it is not plain text; save it as UTF-8 text")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None
