"""Simulating cases into a dataset."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from dsa.arrays import Ints
from dsa.data.claim import claim
from dsa.data.dataset import FORMAT_VERSION, KIND, UNFINISHED, Dataset, adding_shards, set_copies_aside, shard_name
from dsa.data.provenance import study_inputs
from dsa.data.shard import Shard
from dsa.data.simulate import OnProgress, Pool, Recipe
from dsa.data.storage import Folder
from dsa.grids.study import Plan
from dsa.sim.results import CHANNELS, PMU_RATE_HZ

TRACES = "_traces"
LONGEST_TRACE_NAME = 200
_HIDDEN_OR_DEVICE = re.compile(r"\.|(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)  # AUX.csv, on Windows


@dataclass(frozen=True)
class Written:
    statuses: Counter[str]  # of the whole dataset
    simulated: int  # cases of this call; the rest were there already
    cpu_s: float  # spent on those
    set_aside: list[str]  # stray copies of shards, now in `dataset.STRAYS`


def write_dataset(
    pool: Pool, folder: Folder, recipe: Recipe, cases: int | Ints, on_progress: OnProgress | None = None
) -> Written:
    """Simulate the cases that `folder` lacks. Each worker writes its own shards.

    `cases` is a count, for a dataset of the ids below it, or else any ids, for one that later calls may add to.
    """
    wanted = np.arange(cases) if isinstance(cases, int) else np.unique(cases)
    study, grids = recipe.study, recipe.study.grids
    names_repeat = bool(study.contingencies) and (study.plan != Plan.LISTED or len(grids) > 1)
    with claim_dataset(
        folder,
        study_digest=study.digest,
        cases=cases if isinstance(cases, int) else None,
        simulation=recipe.settings.model_dump(),
        pmu_buses=study.measured_numbers.tolist(),
        recipe=recipe,
        finished=lambda: bool(np.isin(wanted, _survey(folder)[1]).all()),
        inputs=study_inputs(study),
        grid=grids[0].name,
        frequency_hz=grids[0].frequency_hz,
        plan=study.plan,
        **recipe.facts,
    ):
        statuses, present = _survey(folder)
        set_aside = set_copies_aside(folder)
        cpu_before_s = pool.cpu_s
        unfinished = not np.isin(wanted, present).all() or folder.exists(UNFINISHED)
        with adding_shards(folder) if unfinished else nullcontext():
            added = simulate_missing(pool, recipe, wanted, present, partial(_store, folder, names_repeat), on_progress)
    return Written(statuses + added, added.total(), pool.cpu_s - cpu_before_s, set_aside)


def claim_dataset(
    folder: Folder,
    *,
    study_digest: str,
    cases: int | None,
    simulation: dict[str, Any],
    pmu_buses: list[int],
    recipe: Recipe | None = None,
    **facts: Any,
) -> AbstractContextManager[dict[str, Any]]:
    """`claim`, with the manifest that every dataset has. Recorded events have no recipe."""
    grids = [grid.digest for grid in recipe.study.grids] if recipe else []
    settings: dict[str, Any] = {"grids": grids, "study": study_digest, "seed": recipe and recipe.seed, "cases": cases}
    settings |= {"simulation": simulation, **(recipe.extra_settings if recipe else {})}
    facts |= {"mix": recipe and recipe.study.mix.model_dump(), "mix_digest": recipe and recipe.study.mix.digest}
    facts["window"] = {"channels": CHANNELS, "rate_hz": PMU_RATE_HZ, "pmu_buses": pmu_buses}
    return claim(folder, KIND, FORMAT_VERSION, settings, **facts)


def simulate_missing(
    pool: Pool,
    recipe: Recipe,
    wanted: Ints,
    present: Ints,
    store: Callable[[Shard], object],
    on_progress: OnProgress | None = None,
) -> Counter[str]:
    """Simulate the `wanted` ids that are not `present`, and count their statuses.

    `store` gets each shard on the worker that made it, so it must be picklable.
    """
    missing = np.setdiff1d(wanted, present)
    statuses: Counter[str] = Counter()
    report = on_progress or (lambda done, total: None)
    done_before = len(wanted) - len(missing)
    report(done_before, len(wanted))
    with closing(pool.run(recipe, missing, partial(_store_and_count, store))) as stored:
        for counts in stored:
            statuses += counts
            report(done_before + statuses.total(), len(wanted))
    return statuses


def trace_file(name: str) -> str:
    """A case's name as a file name: safe on any system, and different for different names."""
    safe = quote(name, safe=" +=,@()")
    if len(safe) > LONGEST_TRACE_NAME:
        safe = f"{safe[:LONGEST_TRACE_NAME]}%%{sha256(name.encode()).hexdigest()[:16]}"
    return (f"%{ord(safe[0]):X}{safe[1:]}" if _HIDDEN_OR_DEVICE.match(safe) else safe) + ".csv"


def _survey(folder: Folder) -> tuple[Counter[str], Ints]:
    """The statuses and the ids of the cases in the folder."""
    dataset = Dataset(folder, unfinished=True)
    statuses: Counter[str] = Counter()
    present = [np.empty(0, int)]
    for name in dataset.shard_names:
        rows = dataset.shard_rows(name, ["status"])
        statuses.update(rows.status.value_counts().to_dict())
        present.append(rows.case_id.to_numpy())
    return statuses, np.concatenate(present)


def _store_and_count(store: Callable[[Shard], object], shard: Shard) -> Counter[str]:
    store(shard)
    return Counter(shard.rows.status.value_counts().to_dict())


def _store(folder: Folder, names_repeat: bool, shard: Shard) -> None:
    # Traces go first: the shard's presence says that its cases are complete.
    for case_id, name, trace in zip(shard.rows.case_id, shard.rows.name, shard.traces, strict=False):
        if trace is not None:
            file = trace_file(f"{name}-{case_id}" if names_repeat else name)
            folder.write_with(f"{TRACES}/{file}", partial(_write_csv, trace))
    folder.write_with(shard_name(shard.rows.case_id.to_numpy()), shard.write_parquet)


def _write_csv(trace: pd.DataFrame, file: pa.NativeFile) -> None:
    """Arrow writes numbers several times faster than pandas, but would quote every name in the header."""
    file.write(trace[:0].to_csv(index=False, lineterminator="\n").encode())
    numbers = pa.Table.from_pandas(trace, preserve_index=False, nthreads=1)
    csv.write_csv(numbers, file, csv.WriteOptions(include_header=False))
