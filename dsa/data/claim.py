"""One job at a time in an output folder, and only ever with the same settings and the same code."""

import json
import random
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from dsa.data.provenance import code_digest
from dsa.data.storage import MANIFEST, PARTIAL, Folder, StorageError
from dsa.errors import InputError

LEASE = "_lease-"
LEASE_S = 10.0  # a lease that has not been renewed for this long belongs to a job that was killed
RENEWAL_S = 1.0
LIBRARIES = ("gridsa", "andes", "numba", "numpy", "pyarrow", "scipy", "torch")
_HASHES = re.compile(r'\[?("[0-9a-f]{16}"(, )?)+]?')  # as JSON. They tell a user nothing


@contextmanager
def claim(
    folder: Folder,
    kind: str,
    format_version: int,
    settings: Mapping[str, Any],
    *,
    finished: Callable[[], bool] = lambda: False,
    inputs: Mapping[str, str] | None = None,
    **facts: Any,
) -> Iterator[dict[str, Any]]:
    """Hold `folder` for one job, and give its manifest.

    `settings` is everything that the result depends on, as JSON. The folder must be empty, or begun by a job of
    this kind with equal settings, whose work the caller then resumes. If other code began it, that work must be
    `finished`, so that the caller has nothing to add. `inputs` names what lies behind the hashes among the settings,
    for a refusal to say which changed. `facts` are recorded and not compared.
    """
    identity = {"kind": kind, "format_version": format_version, "settings": json.loads(json.dumps(settings))}
    identity |= {"code": code_digest(), "inputs": inputs or {}}
    _check(folder, identity, finished)  # before the lease too, so that a refusal leaves no trace
    with _lease(folder):
        if not _check(folder, identity, finished):
            folder.write_json(MANIFEST, identity | facts | {"versions": {name: version(name) for name in LIBRARIES}})
        for info in folder.entries():
            if info.base_name.startswith(PARTIAL) and time.time() - info.mtime_ns / 1e9 > LEASE_S:
                folder.delete(info.base_name)
        yield folder.read_json(MANIFEST)


def read_manifest(folder: Folder, kind: str, format_version: int) -> dict[str, Any]:
    """The manifest of a folder that should hold a `kind`."""
    if not folder.exists(MANIFEST):
        raise InputError(f"{folder} is not a {kind}: it has no {MANIFEST}")
    manifest = folder.read_json(MANIFEST)
    if not isinstance(manifest, dict) or "settings" not in manifest:
        raise InputError(f"{folder}/{MANIFEST} was not written by gridsa")
    if manifest.get("kind") != kind:
        raise InputError(f"{folder} holds a {manifest.get('kind')}, not a {kind}")
    if (found := manifest.get("format_version")) not in range(1, format_version + 1):
        raise InputError(f"{folder} is a {kind} of format {found}, and this gridsa reads up to {format_version}")
    return manifest


def _check(folder: Folder, identity: dict[str, Any], finished: Callable[[], bool]) -> bool:
    """Whether the same job has begun here. Refuses a folder that holds anything else."""
    try:
        names = [name for name in folder.names() if not name.startswith((LEASE, PARTIAL))]
    except StorageError as error:
        raise InputError(f"cannot use {folder} as an output folder: {error.__cause__}") from None
    if not names:
        return False
    if MANIFEST not in names:
        raise InputError(f"{folder} already holds other files, such as {names[0]}. Choose another folder.")
    stored = read_manifest(folder, identity["kind"], identity["format_version"])
    same_code = stored.get("code") == identity["code"]
    if changes := _changes(stored, identity):
        made = "made" if same_code else "made by another version of gridsa,"
        raise InputError(f"{folder} was {made} with other settings: {'; '.join(changes)}. Choose another folder.")
    if not (same_code or finished()):
        raise InputError(
            f"{folder} was begun by another version of gridsa, and adding to it would mix the results of two. "
            "Choose another folder, or go on with the version that began it."
        )
    return True


def _changes(stored: dict[str, Any], identity: dict[str, Any]) -> list[str]:
    """How the settings differ, in words."""
    values, hashed = [], []
    for name, old, new in _differences(stored["settings"], identity["settings"], "settings"):
        if _HASHES.fullmatch(old) or _HASHES.fullmatch(new):
            hashed.append(name)
        else:
            values.append(f"{name} was {old:.60}, now {new:.60}")
    then, now = stored.get("inputs", {}), identity["inputs"]
    inputs = [name for name in now if now[name] != then.get(name)] if hashed and then else []
    return values + [f"{name} changed" for name in inputs or hashed]


def _differences(old: Any, new: Any, name: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), key)
    elif old != new:
        yield name, json.dumps(old), json.dumps(new)


@contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """A job shows that it is alive by rewriting a file of its own. Lock libraries do not reach S3."""
    mine = LEASE + uuid.uuid4().hex
    done = threading.Event()

    def renew() -> None:
        while not done.wait(RENEWAL_S):
            with suppress(OSError):  # the job's own writes report a storage fault
                folder.write(mine, b"")

    renewer = threading.Thread(target=renew, daemon=True)
    try:
        _acquire(folder, mine)
    except StorageError as error:
        raise StorageError(f"cannot write to {folder}: {error.__cause__}. Choose another folder.") from error
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        with suppress(StorageError):
            folder.delete(mine)


def _acquire(folder: Folder, mine: str) -> None:
    """Each job writes its lease and then looks for others, so two cannot both find themselves alone."""
    first_seen: dict[str, float] = {}
    while True:
        folder.write(mine, b"")
        renewed = {info.base_name: info.mtime_ns / 1e9 for info in folder.entries() if info.base_name.startswith(LEASE)}
        now = renewed.pop(mine)  # by the storage's clock, which need not agree with ours
        for name in [name for name, when in renewed.items() if now - when > LEASE_S]:
            folder.delete(name)
            del renewed[name]
        if not renewed:
            return
        folder.delete(mine)
        if any(when != first_seen.setdefault(name, when) for name, when in renewed.items()):
            raise InputError(f"another job is writing to {folder}. Wait for it, or choose another folder.")
        time.sleep(random.uniform(0.1, 0.5))
