"""Files that can be made again. Each ends in its checksum, since damaged machine code would crash whoever ran it."""

import os
import stat
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from dsa.settings import cache_folder

CHECKSUM_BYTES = sha256().digest_size


def cached_file(section: str, name: str, make: Callable[[], bytes]) -> bytes:
    """The content that is stored under this name, or else `make()`, which is stored if any folder will take it."""
    for folder in cache_folders(section):
        if (stored := read_intact(folder / name)) is not None:
            return stored
    content = make()
    for folder in cache_folders(section):
        with suppress(OSError):
            write_with_checksum(folder / name, content)
            break
    return content


def cache_folders(section: str) -> Iterator[Path]:
    """The user's cache, and then, if that is read-only, a temporary folder that no one else can write to."""
    usual = cache_folder(section)
    yield usual
    if is_writable(usual) or sys.platform == "win32":  # where a mode does not show who can write
        return
    with suppress(OSError):
        spare = Path(tempfile.gettempdir()) / f"gridsa-cache-{os.getuid()}"
        spare.mkdir(0o700, exist_ok=True)
        found = spare.lstat()
        if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            yield spare / section


def is_writable(folder: Path) -> bool:
    """Makes the folder if it can."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def read_intact(file: Path) -> bytes | None:
    """What `write_with_checksum` wrote. None if the file is missing or damaged."""
    try:
        stored = file.read_bytes()
    except OSError:
        return None
    content, checksum = stored[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:]
    return content if sha256(content).digest() == checksum else None


def write_with_checksum(file: Path, content: bytes) -> None:
    """Other processes see all of it or none."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(uuid.uuid4().hex)
    try:
        draft.write_bytes(content + sha256(content).digest())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
