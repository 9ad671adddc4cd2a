"""Cases as a network meets them: a table of outcomes and an array of inputs, with the windows left behind."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from dsa.arrays import Flags, Floats, Ints, Texts
from dsa.data.dataset import Dataset, shard_name, shards_in
from dsa.data.shard import Shard
from dsa.data.simulate import OnProgress, Pool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import simulate_missing
from dsa.errors import InputError
from dsa.learn.core.spool import Rows, Spool, finite, mapped, stacked
from dsa.pmu.checks import Checks
from dsa.pmu.disturbance import Dips
from dsa.sim.results import Status

Inputs = Callable[[Any], Floats]  # from windows, or a table of operating points, to what a network takes
Reader = Callable[[Shard], "Examples"]  # a plain function, so that simulation workers need not load torch
DIPS, DIP_S, CHECKS = "dips_pu", "dip_s", "checks"


class Observation(NamedTuple):
    """All that a verdict rests on."""

    rows: Rows  # the features
    dips: Dips | None  # None where no PMU is silent, or the network knows which are
    checks: Checks | None  # None before a fault


@dataclass(frozen=True, eq=False)
class Examples:
    """Index it as an array. `cases` has at least case_id, operating_point, status and margin."""

    cases: pd.DataFrame
    rows: Rows  # the features, float32 [case, ...]. Those of a dataset stay on disk

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, rows: Any) -> "Examples":
        return Examples(self.cases.iloc[rows].reset_index(drop=True), self.rows[rows])

    @property
    def features(self) -> Floats:
        """All of `rows`, in memory."""
        return np.asarray(self.rows)

    @property
    def case_ids(self) -> Ints:
        return self.cases.case_id.to_numpy()

    @property
    def unstable(self) -> Flags:
        """A case that failed counts as unstable."""
        return (self.cases.status != Status.STABLE).to_numpy()

    @property
    def simulations(self) -> int:
        """The runs that they took."""
        return int(self.cases.simulations.sum()) if "simulations" in self.cases else len(self)

    @property
    def dips(self) -> Dips | None:
        """None if no case lacks a PMU. Cases that were stored without theirs lack none, and show no dip."""
        if DIPS not in self.cases or not (stored := self.cases[DIPS].notna().to_numpy()).any():
            return None
        known = np.stack(self.cases[DIPS][stored].tolist())
        pu = np.zeros((len(self), known.shape[1]), np.float32)
        pu[stored] = known
        return Dips(pu, self.cases[DIP_S].to_numpy(np.float32))

    @property
    def observation(self) -> Observation:
        checked = CHECKS in self.cases and len(self)
        return Observation(self.rows, self.dips, Checks.unpacked(self.cases[CHECKS].tolist()) if checked else None)

    @property
    def kinds(self) -> Texts:
        """Of event; empty where the cases do not say."""
        return self.cases.kind.to_numpy(str) if "kind" in self.cases else np.full(len(self), "")

    def encoded(self, encode: Inputs) -> "Examples":
        return Examples(self.cases, mapped(encode, self.rows))

    def trainable(self) -> "Examples":
        """The cases that neither failed nor hold too little data."""
        fit = finite(self.rows) & (self.cases.status != Status.FAILED).to_numpy()
        return self if fit.all() else self[fit]

    def arrays(self) -> tuple[Rows, Flags, Floats]:
        """The trainable cases, as `StabilityLoss` takes them."""
        fit = self.trainable()
        return fit.rows, fit.unstable.copy(), fit.cases.margin.to_numpy(np.float32, copy=True)

    def folds(self, count: int, seed: int) -> Ints:
        """Each case's fold. The cases of one operating point stay together."""
        points, point_of_case = np.unique(self.cases.operating_point, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(points)) % count)[point_of_case]

    def split(self, folds: int, seed: int) -> tuple["Examples", "Examples"]:
        """The rest, and one operating point in every `folds` held out."""
        held = self.folds(folds, seed) == 0
        return self[~held], self[held]

    def require_both_classes(self, what: str) -> None:
        counts = self.trainable().cases.status.value_counts()
        for status in (Status.UNSTABLE, Status.STABLE):
            if not counts.get(status.value):
                raise InputError(
                    f"{what} hold one class only: none of the {len(self):,} is {status}. "
                    "A model needs both, so widen the contingencies or their clearing times."
                )


def joined(parts: Iterable[Examples]) -> Examples:
    parts = list(parts)
    cases = pd.concat([part.cases for part in parts], ignore_index=True)
    return Examples(cases, stacked([part.rows for part in parts]))


def read_examples(dataset: Dataset, reader: Reader) -> Examples:
    """Only one shard is in memory at a time."""
    return _spooled(lambda name: reader(dataset.shard(name)), dataset.shard_names)


def stored_examples(folder: Folder, names: list[str] | None = None) -> Examples:
    """What an `ExampleStore` has kept there, or in these of its shards, by id."""
    examples = _spooled(partial(_read, folder), names or shards_in(folder))
    return examples[np.unique(examples.case_ids, return_index=True)[1]]


@dataclass(frozen=True, eq=False)
class ExampleStore:
    """A recipe's cases as examples. Each is simulated once, and kept in `folder`."""

    folder: Folder
    recipe: Recipe
    reader: Reader

    def gather(self, pool: Pool, case_ids: Ints, on_progress: OnProgress | None = None) -> Examples:
        """The examples of these cases, in this order."""
        held = {name: _ids_in(self.folder, name) for name in shards_in(self.folder)}
        present, store = np.concatenate([case_ids[:0], *held.values()]), partial(_store, self.reader, self.folder)
        simulate_missing(pool, self.recipe, case_ids, present, store, on_progress)
        names = [name for name in shards_in(self.folder) if name not in held or np.isin(held[name], case_ids).any()]
        found = stored_examples(self.folder, names)
        return found[np.searchsorted(found.case_ids, case_ids)]


def _spooled(read: Callable[[str], Examples], names: list[str]) -> Examples:
    tables = []

    def first_pass() -> Iterator[Floats]:
        for part in map(read, names):
            tables.append(part.cases)
            yield part.features

    rows = Spool.of(lambda: (read(name).features for name in names), first_pass())
    return Examples(pd.concat(tables, ignore_index=True), rows)


def _ids_in(folder: Folder, name: str) -> Ints:
    return folder.read_with(name, lambda file: pq.ParquetFile(file).read(["case_id"]))["case_id"].to_numpy()


def _read(folder: Folder, name: str) -> Examples:
    shard = Shard.from_parquet(folder.read(name))
    return Examples(shard.rows, shard.window)


def _store(reader: Reader, folder: Folder, shard: Shard) -> None:
    part = reader(shard)
    folder.write_with(shard_name(part.case_ids), Shard(part.cases, part.features).write_parquet)
