"""Rows of features that wait on the local disk, so that memory does not grow with a dataset."""

import io
import math
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from dsa.arrays import Flags, Floats, Ints

CHUNK_BYTES = 2**22
SAMPLE_ROWS = 10_000
Chunks = Callable[[], Iterable[Floats]]


class _File:
    """Goes when its maker no longer needs it. A copy sent to another machine is filled again from `chunks`."""

    def __init__(self, chunks: Chunks, first_pass: Iterable[Floats]) -> None:
        self._chunks = chunks
        self._fill(first_pass)

    def _fill(self, chunks: Iterable[Floats]) -> None:
        self.count, self._path = 0, Path(tempfile.gettempdir()) / f"gridsa-features-{uuid.uuid4().hex}"
        self._path.touch(0o600, exist_ok=False)
        weakref.finalize(self, self._path.unlink, missing_ok=True)
        with self._path.open("wb") as file:
            for chunk in chunks:
                file.write(chunk.astype(np.float32, copy=False).tobytes())
                self.count, self.row_shape = self.count + len(chunk), chunk.shape[1:]

    def read(self, rows: Ints) -> Floats:
        if not self._path.exists():
            self._fill(self._chunks())
        values = np.empty((len(rows), *self.row_shape), np.float32)
        runs = [*np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist(), len(rows)]
        with io.BufferedReader(io.FileIO(self._path), 1) as file:  # a mapped file's pages would count as our memory
            for start, stop in pairwise(runs):
                file.seek(int(rows[start]) * values.strides[0])
                file.readinto(values[start:stop].data)
        return values


@dataclass(frozen=True, eq=False)
class Spool:
    """Index it as an array of rows. Nothing is read until `np.asarray`."""

    file: _File
    rows: Ints

    @classmethod
    def of(cls, chunks: Chunks, first_pass: Iterable[Floats] | None = None) -> Self:
        """`chunks` gives the same rows on every call. `first_pass` gives them now, in its place."""
        file = _File(chunks, chunks() if first_pass is None else first_pass)
        return cls(file, np.arange(file.count))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=self.rows[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.file.read(self.rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.file.row_shape)


Rows = Floats | Spool


def chunks(rows: Rows) -> Iterator[Floats]:
    """At least one, though it be empty."""
    size = max(1, CHUNK_BYTES // max(4 * math.prod(rows.shape[1:]), 1))
    return (np.asarray(rows[start : start + size]) for start in range(0, len(rows) or 1, size))


def by_chunk(function: Callable[[Floats], Any], rows: Rows) -> Floats:
    """For a function that gives little for each row."""
    return np.concatenate([function(chunk) for chunk in chunks(rows)])


def finite(rows: Rows) -> Flags:
    return by_chunk(lambda chunk: np.isfinite(chunk).all(axis=tuple(range(1, chunk.ndim))), rows)


def mapped(function: Callable[[Floats], Floats], rows: Rows) -> Rows:
    return Spool.of(partial(_mapped, function, rows)) if isinstance(rows, Spool) else function(rows)


def stacked(parts: list[Rows]) -> Rows:
    return Spool.of(partial(_stacked, parts)) if any(isinstance(p, Spool) for p in parts) else np.concatenate(parts)


def sample(rows: Rows, most: int = SAMPLE_ROWS) -> Floats:
    """Evenly spaced rows, for statistics that need no more."""
    return np.asarray(rows[:: max(1, -(-len(rows) // most))])


def _mapped(function: Callable[[Floats], Floats], rows: Rows) -> Iterator[Floats]:
    return map(function, chunks(rows))


def _stacked(parts: list[Rows]) -> Iterator[Floats]:
    return (chunk for part in parts for chunk in chunks(part))
