"""Numba's `njit(cache=True)`, which survives a damaged cache file and a machine with nowhere to keep one.

Numba has no setting for either, so this extends the classes of `numba.core.caching`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching

from dsa.cache import cache_folders, is_writable, read_intact, write_with_checksum


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator. `options` are those of `njit`."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = njit(**options)(function)
        with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
            compiled._cache = _Cache(function)
        return compiled

    return decorate


class _CheckedFiles(caching.IndexDataCacheFile):
    """These are pickles, whose reader ignores the checksum after them."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[BytesIO]:
        yield (content := BytesIO())
        write_with_checksum(Path(filepath), content.getvalue())

    def _load_index(self) -> Any:
        return super()._load_index() if read_intact(Path(self._index_path)) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if read_intact(Path(self._data_path(name))) else None


class _SpareLocator(caching.InTreeCacheLocator):
    """For a read-only install, run by a user who has no home."""

    def __init__(self, py_func: Callable[..., Any], py_file: str) -> None:
        super().__init__(py_func, py_file)
        for folder in filter(is_writable, cache_folders("numba")):
            self._cache_path = str(folder / self.get_suitable_cache_subpath(py_file))
            break


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _SpareLocator]  # noqa: RUF012


class _Cache(caching.FunctionCache):
    _impl_class = _Implementation

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)
