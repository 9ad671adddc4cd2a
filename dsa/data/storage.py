"""A folder on a local disk or on S3, whose files appear whole or not at all."""

import json
import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.fs
from platformdirs import user_data_path

from dsa.errors import InputError

S3 = "s3://"
MANIFEST = "_manifest.json"
WRITTEN = "_written.json"  # a hash of each file that users may edit, as it was written
PARTIAL = ".partial-"  # begins the name of a local file that is still being written
S3_RETRIES = 12  # the pauses between them double, and add up to about 100 s
RENAME_PAUSES_S = (0.01, 0.1, 1.0)

T = TypeVar("T")


class StorageError(OSError):
    """Storage is full, unreachable or closed to us. What was already written is intact."""


class Folder:
    """A local path or an `s3://` URI. Picklable. A `name` may hold slashes, and folders are made as needed."""

    _landmark: str | None = None  # a file that the process which sent this folder could see

    def __init__(self, location: "str | os.PathLike[str] | Folder") -> None:
        text = str(location)
        self.is_local = not text.startswith(S3)
        if self.is_local and "://" in text:
            raise InputError(f"{text}: storage is a local path or an s3:// URI")
        self.path = str(Path(text).expanduser().absolute()) if self.is_local else text.removeprefix(S3).strip("/")
        if not self.path:
            raise InputError(f"{text}: the URI names no bucket")

    def __str__(self) -> str:
        return self.path if self.is_local else S3 + self.path

    def __repr__(self) -> str:
        return f"Folder({str(self)!r})"

    def __truediv__(self, name: str) -> "Folder":
        child = Folder(f"{self}/{name}")
        child._landmark = self._landmark
        return child

    def __getstate__(self) -> dict[str, Any]:
        """A worker on another disk would make the path anew there, and its results would be lost without a word."""
        above = [Path(self.path), *Path(self.path).parents] if self.is_local else []
        manifests = (str(folder / MANIFEST) for folder in above if (folder / MANIFEST).exists())
        return self.__dict__ | {"_landmark": self._landmark or next(manifests, None)}

    @property
    def filesystem(self) -> pyarrow.fs.FileSystem:
        """With `path`, what pyarrow and Ray Train (`storage_filesystem`, `storage_path`) take."""
        if self.is_local:
            return pyarrow.fs.LocalFileSystem()
        return _s3(os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"))

    def exists(self, name: str) -> bool:
        info = self._attempt(name, self.filesystem.get_file_info)
        return bool(info.type != pyarrow.fs.FileType.NotFound)

    def entries(self) -> list[pyarrow.fs.FileInfo]:
        """The files and folders directly inside, by name. None if the folder does not exist."""

        def look(_: str) -> list[pyarrow.fs.FileInfo]:
            selector = pyarrow.fs.FileSelector(self.path, allow_not_found=True)
            try:
                return self.filesystem.get_file_info(selector)
            except FileNotFoundError:  # another job made the folder between Arrow's listing and its check
                return self.filesystem.get_file_info(selector)

        return sorted(self._attempt("", look), key=lambda info: info.base_name)

    def names(self) -> list[str]:
        return [info.base_name for info in self.entries()]

    def read_with(self, name: str, reader: Callable[[pa.NativeFile], T]) -> T:
        """Call `reader` on the open file, for those who need only part of it."""

        def read(path: str) -> T:
            with self.filesystem.open_input_file(path) as file:
                return reader(file)

        try:
            return self._attempt(name, read)
        except FileNotFoundError:
            raise InputError(f"{self}/{name}: no such file") from None

    def read(self, name: str) -> bytes:
        return self.read_with(name, lambda file: file.read())

    def read_json(self, name: str) -> Any:
        content = self.read(name)
        try:
            return json.loads(content)
        except ValueError as error:
            raise InputError(f"{self}/{name} is damaged: {error}") from None

    def write_with(self, name: str, writer: Callable[[pa.NativeFile], object]) -> None:
        """Replace the file in one step, with what `writer` writes."""

        def put(path: str) -> None:
            whole = pa.BufferOutputStream()  # closing a stream stores the object, even after an error
            writer(whole)
            with self.filesystem.open_output_stream(path, compression=None) as stream:
                stream.write(whole.getvalue())

        def write_then_rename(path: str) -> None:
            target = Path(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(PARTIAL + uuid.uuid4().hex)
            try:
                with pa.OSFile(str(partial), "wb") as file:
                    writer(file)
                _replace(partial, target)
            finally:
                partial.unlink(missing_ok=True)

        self._attempt(name, write_then_rename if self.is_local else put)

    def write(self, name: str, content: bytes | pa.Buffer) -> None:
        self.write_with(name, lambda file: file.write(content))

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content, indent=2).encode())

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """The JSON stored under `name`, which `make` gives if there is none yet. Always as read back from JSON."""
        if not self.exists(name):
            self.write_json(name, make())
        return self.read_json(name)

    def write_unless_edited(self, name: str, content: bytes) -> str:
        """Write a result that users may edit. Returns its name, which is `screen-2.csv` if `screen.csv` was edited."""
        written = self.read_json(WRITTEN) if self.exists(WRITTEN) else {}
        digest, wanted, number = sha256(content).hexdigest(), PurePosixPath(name), 1
        while self.exists(name) and sha256(self.read(name)).hexdigest() not in (written.get(name), digest):
            number += 1
            name = str(wanted.with_stem(f"{wanted.stem}-{number}"))
        if not self.exists(name) or self.read(name) != content:  # Windows replaces no file that a spreadsheet shows
            self.write(name, content)
        self.write_json(WRITTEN, written | {name: digest})
        return name

    def delete(self, name: str) -> None:
        """Remove a file, if it is there."""
        with suppress(FileNotFoundError):
            self._attempt(name, self.filesystem.delete_file)

    def _attempt(self, name: str, action: Callable[[str], T]) -> T:
        if self._landmark and not Path(self._landmark).exists():
            raise not_shared(self, socket.gethostname())
        try:
            return action(f"{self.path}/{name}")
        except FileNotFoundError:
            raise
        except OSError as error:
            raise StorageError(f"{self}/{name}: {error.strerror or error}") from error


def default_storage() -> Folder:
    """Where results go when no folder is named: `DSA_STORAGE`, or the user's data folder."""
    return Folder(os.environ.get("DSA_STORAGE") or user_data_path("gridsa"))


def not_shared(folder: Folder, node: str) -> InputError:
    return InputError(
        f"{folder} is not shared with the node {node}. Choose an output folder, or a DSA_STORAGE, on S3 "
        "or on a volume that every node mounts at the same path."
    )


def _replace(partial: Path, target: Path) -> Path:
    """Windows refuses while either file is open elsewhere, as in a reader or a virus scanner."""
    for pause_s in RENAME_PAUSES_S:
        with suppress(PermissionError):
            return partial.replace(target)
        time.sleep(pause_s)
    return partial.replace(target)


@cache
def _s3(endpoint: str | None) -> pyarrow.fs.S3FileSystem:
    # Left alone, the AWS client asks the cloud's metadata address for a region and credentials.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    # The client knows an outage from a refusal. Its "standard" strategy has a quota, which a long outage uses up.
    retries = pyarrow.fs.AwsDefaultS3RetryStrategy(S3_RETRIES)
    return pyarrow.fs.S3FileSystem(
        endpoint_override=endpoint, allow_delayed_open=True, request_timeout=60, retry_strategy=retries
    )
