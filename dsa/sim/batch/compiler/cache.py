"""Compiled results on disk, so that a second run imports neither ANDES nor SymPy."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import dsa.devices
from dsa.cache import cached_file


@cache
def _compiler_digest() -> bytes:
    """Changes with any declaration, and with the compiler itself."""
    files = [*Path(dsa.devices.__file__).parent.rglob("*.py"), *Path(__file__).parent.glob("*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).digest()


def cached(name: str, key: object, make: Callable[[], bytes]) -> bytes:
    """The stored result for `key`, or else `make()`."""
    digest = hashlib.sha256(_compiler_digest() + repr(key).encode()).hexdigest()[:24]
    return cached_file("kernels", f"{digest}-{name}", make)
