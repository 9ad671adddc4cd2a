"""A folder of Parquet shards with a manifest, read one shard at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dsa.arrays import Ints
from dsa.data.claim import read_manifest
from dsa.data.shard import WINDOW, Shard
from dsa.data.storage import Folder, StorageError
from dsa.errors import InputError

KIND = "dataset"
FORMAT_VERSION = 2  # 1 has fewer columns, fixed durations and no warnings, and is read as it is
UNFINISHED = "UNFINISHED-repeat-the-command-to-resume.txt"
STRAYS = "_strays"
_SHARD = re.compile(r"part-(\d{10})-(\d+)")


class Dataset:
    """Iterate for its shards. Picklable, and holds no cases itself."""

    def __init__(self, location: str | PathLike[str] | Folder, *, unfinished: bool = False) -> None:
        self.folder = Folder(location)
        self.manifest = read_manifest(self.folder, KIND, FORMAT_VERSION)
        self.shard_names = shards_in(self.folder)
        planned = self.manifest["settings"]["cases"]
        self._refuse_foreign_shards(planned)
        if unfinished:
            return
        if planned is None and self.folder.exists(UNFINISHED):
            raise InputError(f"{self.folder} is unfinished. The same job resumes it.")
        if planned is not None and len(self) != planned:
            raise InputError(f"{self.folder} holds {len(self):,} of its {planned:,} cases. The same job resumes it.")

    def __len__(self) -> int:
        return sum(len(_named_ids(name)) for name in self.shard_names)

    def __iter__(self) -> Iterator[Shard]:
        return map(self.shard, self.shard_names)

    def shard(self, name: str) -> Shard:
        content = self.folder.read(name)
        try:
            shard = Shard.from_parquet(content)
        except (pa.ArrowException, OSError, KeyError) as error:
            raise InputError(
                f"{self.folder}/{name} is damaged ({str(error).strip()}). "
                "Delete that file and repeat the job that wrote it."
            ) from None
        self._require_named(name, shard.rows)
        return shard

    def rows(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Every case by id, without the windows."""
        parts = [self.shard_rows(name, columns) for name in self.shard_names]
        return pd.concat(parts).sort_values("case_id", ignore_index=True)

    def shard_rows(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """One shard's cases, with their ids, without the windows."""
        columns = columns and list(dict.fromkeys(["case_id", *columns]))

        def read(file: pa.NativeFile) -> pa.Table:
            parquet = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=True)
            return parquet.read(columns or [c for c in parquet.schema_arrow.names if c != WINDOW])

        try:
            rows = self.folder.read_with(name, read).to_pandas()
        except (pa.ArrowException, StorageError):
            self.shard(name)  # Arrow raises the same for damage as for an outage. Reading it whole tells them apart
            raise
        self._require_named(name, rows)
        return rows

    def _require_named(self, name: str, rows: pd.DataFrame) -> None:
        if rows.empty or shard_name(rows.case_id.to_numpy()) != name:
            raise InputError(f"{self.folder}/{name} holds other cases than its name says. Move it out of the folder.")

    def _refuse_foreign_shards(self, planned: int | None) -> None:
        """A shard from another run may overlap this one's, and nothing tells which of the two belongs here."""
        named = [_named_ids(name) for name in self.shard_names]
        if [0, *(ids.stop for ids in named)] == [*(ids.start for ids in named), planned]:
            return  # each begins where the last ends, so none need be opened
        held = [self.shard_rows(name, ["case_id"]).case_id.to_numpy() for name in self.shard_names]
        case_ids, counts = np.unique(np.concatenate([np.empty(0, int), *held]), return_counts=True)

        def holders(case_id: int) -> str:
            return " and ".join(name for name, ids in zip(self.shard_names, held, strict=True) if case_id in ids)

        if len(repeated := case_ids[counts > 1]):
            raise InputError(f"{self.folder}: case {repeated[0]} is in {holders(repeated[0])}. Move the stray one out.")
        if planned is not None and len(extra := case_ids[case_ids >= planned]):
            raise InputError(f"{self.folder}: {holders(extra[0])} goes beyond its {planned:,} cases. Move it out.")


@contextmanager
def adding_shards(folder: Folder) -> Iterator[None]:
    """Until the block has ended well, the folder holds a file that pandas cannot read, whose name says why."""
    folder.write(UNFINISHED, b"This dataset lacks cases. The command that began it resumes it.\n")
    yield
    folder.delete(UNFINISHED)


def shards_in(folder: Folder) -> list[str]:
    """Copies under other names, which file managers and synchronising tools leave, are not shards."""
    return [name for name in folder.names() if _is_shard(name)]


def set_copies_aside(folder: Folder) -> list[str]:
    """Move those copies to where pandas does not read them either. Returns their names."""
    files = (info.base_name for info in folder.entries() if info.is_file and not info.base_name.startswith(("_", ".")))
    copies = [name for name in files if _SHARD.search(name) and not _is_shard(name)]
    for name in copies:
        (folder / STRAYS).write_unless_edited(name, folder.read(name))
        folder.delete(name)
    return copies


def shard_name(case_ids: Ints) -> str:
    """The first id and the count. The same cases always get the same name, so writing twice does no harm."""
    return f"part-{case_ids[0]:010d}-{len(case_ids)}.parquet"


def _is_shard(name: str) -> bool:
    return bool(_SHARD.fullmatch(name.removesuffix(".parquet"))) and name.endswith(".parquet")


def _named_ids(name: str) -> range:
    """The ids in a shard, if they have no gaps."""
    first, count = map(int, _SHARD.findall(name)[0])
    return range(first, first + count)
