"""Measuring what limits simulation on this cluster."""

import os
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import ray

from cluster.pool import SimulationPool
from dsa.data.shard import Shard
from dsa.data.simulate import Progress, Recipe, Simulator, WindowRecipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.sim.settings import SimulationSettings

GATHERING_S = 900.0  # for an autoscaler to bring up the workers
DISPATCHED_BATCHES = 2000


class Repeater(Simulator):
    """Gives its first shard again and again, so that only the cost of what surrounds simulation is left."""

    _shard: Shard | None = None

    def run(self, *arguments: Any) -> Shard:  # type: ignore[override]
        self._shard = self._shard or super().run(*arguments)
        return self._shard


def speeds(
    most: int | None, progress: Progress, folder: Folder, recipes: list[Recipe], seconds: float, andes_cases: int
) -> dict[str, Any]:
    """Each recipe's throughput on up to `most` workers, and the limits and costs of the last. It resumes."""
    most, scratch, own = most or max(1, int(ray.cluster_resources().get("CPU", 0))), folder / "scratch", recipes[-1]

    def once(name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
        with progress(f"Measuring {name}"):
            return folder.once(f"measurements/{name.replace(' ', '-')}.json", partial(measure, *arguments))

    by_grid: list[list[dict[str, Any]]] = [[] for _ in recipes]
    for workers in worker_counts(most):
        with SimulationPool(workers) as pool:
            for number, (recipe, rows) in enumerate(zip(recipes, by_grid, strict=True), 1):
                name = f"throughput of grid {number} with {workers} workers"
                row = once(name, throughput, pool, workers, recipe, scratch, seconds)
                alone = (rows[0] if rows else row)["cases_per_s"]
                rows.append(row | {"efficiency": row["cases_per_s"] / (workers * alone)})
    limit = once("dispatch and storage", limits, most, own, scratch, seconds)
    cpu_s: dict[str, dict[str, float]] = {"batch": {}, "andes": {}}
    with SimulationPool(1) as pool:
        for engine, times in cpu_s.items():
            labelled = replace(own, settings=SimulationSettings.model_validate({"engine": engine}))
            for run, recipe in {"label": labelled, "window": WindowRecipe.of(labelled)}.items():
                cases = andes_cases if engine == "andes" else recipe.batch_size
                times[run] = once(f"a {run} on {engine}", case_cpu_s, pool, recipe, cases)
    return {"throughput": [row for rows in by_grid for row in rows], "limits": limit, "case_cpu_s": cpu_s}


def worker_counts(most: int) -> list[int]:
    """1, 2, 4, ... and `most`."""
    return [2**power for power in range((most - 1).bit_length())] + [most]


def throughput(pool: SimulationPool, workers: int, recipe: Recipe, scratch: Folder, seconds: float) -> dict[str, Any]:
    """Write a dataset, as `dsa simulate` does. Each worker has the same work at any count, and start-up is left out."""
    _warm(pool, workers, recipe)
    cases = workers * recipe.batch_size * max(1, round(seconds / (recipe.batch_size * recipe.case_cost_s)))
    times: list[float] = []
    _clear(scratch)
    written = write_dataset(pool, scratch, recipe, cases, lambda *_: times.append(time.perf_counter()))
    size = sum(entry.size for entry in scratch.entries() if entry.extension == "parquet")
    _clear(scratch)
    return {
        "grid": recipe.study.grids[0].name,
        "buses": len(recipe.study.grids[0].buses.number),
        "workers": workers,
        "cases": cases,
        "cases_per_s": cases / (times[-1] - times[0]),
        "case_cpu_s": written.cpu_s / cases,
        "case_bytes": size / cases,
    }


def limits(workers: int, recipe: Recipe, scratch: Folder, seconds: float) -> dict[str, float]:
    """What the dispatcher and the storage can take, with simulation out of the way."""
    with SimulationPool(workers, simulator=Repeater) as pool:
        _warm(pool, workers, recipe)
        cases, began_s = DISPATCHED_BATCHES * recipe.batch_size, time.process_time()
        for _ in pool.run(recipe, np.arange(cases), lambda shard: None):
            pass
        # By CPU time, over all its threads: with few workers the dispatcher mostly waits.
        dispatch_cpu_s = time.process_time() - began_s
        store = partial(_store_for, scratch, seconds)
        rates = list(pool.run(recipe, np.arange(workers * recipe.batch_size), store))
    _clear(scratch)
    return {
        "batch_cases": recipe.batch_size,
        "dispatch_cases_per_s": cases / dispatch_cpu_s,
        "storage_bytes_per_s": sum(rates),
    }


def case_cpu_s(pool: SimulationPool, recipe: Recipe, cases: int) -> float:
    """The CPU time of a case, once the grid is loaded. The pool must have one worker."""
    brief = WindowRecipe.of(replace(recipe, settings=recipe.settings.model_copy(update={"window_s": 0.05})))
    list(pool.run(brief, np.arange(1), lambda shard: None))
    before_s = pool.cpu_s
    list(pool.run(recipe, np.arange(cases), lambda shard: None))
    return (pool.cpu_s - before_s) / cases


def _warm(pool: SimulationPool, workers: int, recipe: Recipe) -> None:
    """Until every worker has started and loaded the grid."""
    seen: set[tuple[str, int]] = set()
    deadline = time.monotonic() + GATHERING_S
    while len(seen) < workers:
        if time.monotonic() > deadline:
            raise InputError(f"--workers {workers}: after {GATHERING_S:.0f} s the cluster has given only {len(seen)}")
        ids = np.arange(workers * recipe.batch_size)
        seen.update(pool.run(recipe, ids, lambda shard: (socket.gethostname(), os.getpid())))
        time.sleep(0.5 * (len(seen) < workers))


def _store_for(scratch: Folder, seconds: float, shard: Shard) -> float:
    """Bytes a second that this worker can store."""
    shard.write_parquet(sink := pa.BufferOutputStream())
    content, name = sink.getvalue(), f"{socket.gethostname()}-{os.getpid()}"
    size, began_s = 0, time.perf_counter()
    while not size or time.perf_counter() - began_s < seconds:
        scratch.write(name, content)
        if scratch.is_local:  # or this would measure memory
            with Path(scratch.path, name).open("rb") as file:
                os.fsync(file)
        size += content.size
    return size / (time.perf_counter() - began_s)


def _clear(scratch: Folder) -> None:
    for name in scratch.names():
        scratch.delete(name)
