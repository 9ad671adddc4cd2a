"""From case ids to shards, in this process. `cluster.pool` spreads the same work over Ray."""

import pickle
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from dsa.arrays import Ints
from dsa.data.shard import Shard
from dsa.errors import InputError
from dsa.grids.study import Study
from dsa.sim.engine import Engine, SimulationSettings, open_engine
from dsa.sim.results import CHANNELS, PMU_RATE_HZ, Results, Status

SHARD_BYTES = 80e6
MOST_CASES = 2048  # in a shard
FEWEST_CASES = 32  # that keep the batch engine's lanes full
ANDES_CASES = 4
LARGEST_CASE_BYTES = 500e6

# What a case that never ran has in the columns that are not numbers.
_BLANKS = {"status": Status.FAILED.value, "reason": "", "critical_machines": "", "islands": 0, "swings_growing": False}
RESULT_COLUMNS = {f.name: _BLANKS.get(f.name, np.nan) for f in fields(Results) if f.name not in ("window", "traces")}

T = TypeVar("T")
OnProgress = Callable[[int, int], None]  # cases done, and cases in all


@dataclass(frozen=True, eq=False)
class Recipe:
    """With a case's id, this decides all of its content."""

    study: Study
    seed: int
    settings: SimulationSettings = field(default_factory=SimulationSettings)

    def __post_init__(self) -> None:
        if self.case_bytes > LARGEST_CASE_BYTES:
            raise InputError(
                f"each case would record {self.case_bytes / 1e6:,.0f} MB, and the limit is "
                f"{LARGEST_CASE_BYTES / 1e6:.0f} MB. Shorten the window or the traced run."
            )

    def __getstate__(self) -> bytes:
        # Ray would hand the arrays over read-only, for which Numba compiles every kernel a second time.
        return pickle.dumps(self.__dict__, protocol=4)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))

    @property
    def extra_settings(self) -> dict[str, Any]:
        """Whatever else a subclass's rows depend on, for the manifest."""
        return {}

    @property
    def approximations(self) -> list[str]:
        return list(dict.fromkeys(line for grid in self.study.grids for line in grid.approximations))

    @property
    def facts(self) -> dict[str, Any]:
        """What the manifest states about the simulation, and does not compare when a job resumes."""
        return {"load_model": self.study.grids[0].load_model.model_dump(), "approximations": self.approximations}

    @property
    def window_shape(self) -> tuple[int, int, int]:
        return len(CHANNELS), round(self.settings.window_s * PMU_RATE_HZ) + 1, len(self.study.measured_numbers)

    @property
    def case_bytes(self) -> float:
        grid, settings = self.study.grids[0], self.settings
        traced = 2 * len(grid.generators.bus) + len(grid.buses.number) if settings.traces else 0
        return float(4 * np.prod(self.window_shape) + 8 * traced * settings.duration_s * PMU_RATE_HZ)

    @property
    def batch_size(self) -> int:
        """A power of two, so that batches and sampled operating points line up. It never depends on the workers."""
        most = ANDES_CASES if self.settings.engine == "andes" else FEWEST_CASES if self.settings.traces else MOST_CASES
        return int(2 ** np.floor(np.log2(np.clip(SHARD_BYTES / self.case_bytes, 1, most))))

    @property
    def case_cost_s(self) -> float:
        """A rough guess at the CPU time of a case, for planning only."""
        buses, settings = len(self.study.grids[0].buses.number), self.settings
        per_second = 0.2 + 2e-3 * buses if settings.engine == "andes" else 2e-5 + 6e-7 * buses
        finer = max(1, 1 / PMU_RATE_HZ / settings.max_step_s) if settings.max_step_s else 1
        return per_second * settings.duration_s * finer + (1e-7 * self.case_bytes if settings.traces else 0)

    def run(self, simulator: "Simulator", case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        """What `Simulator.run` does. A subclass may make other rows of its ids."""
        study, count = self.study, len(case_ids)
        draw = study.cases(self.seed, case_ids)
        columns = {
            name: np.full(count, blank, object if isinstance(blank, str) else None)
            for name, blank in RESULT_COLUMNS.items()
        }
        skipped = np.isin(case_ids, list(fatal))
        columns["reason"][skipped] = [fatal[case_id] for case_id in np.asarray(case_ids)[skipped]]
        traces: list[pd.DataFrame | None] = [None] * count
        window = np.empty((count, *self.window_shape), np.float32)
        for position in np.unique(draw.grid[~skipped]).tolist():
            rows = np.flatnonzero((draw.grid == position) & ~skipped)
            cases = [draw.cases[row] for row in rows]
            results = simulator.engine(self, position).run(cases, self.settings, study.measured[position])
            for name, column in columns.items():
                column[rows] = getattr(results, name)
            for row, trace in zip(rows, results.traces or (), strict=False):
                traces[row] = trace
            if len(rows) == count:  # the usual case, which spares a large copy
                window = results.window
            else:
                window[rows] = results.window
        if fatal:
            window[skipped] = np.nan
        return Shard(_frame(draw.columns | columns), window, traces)


class Simulator:
    """Keeps the engines of the latest study's grids, since loading a grid takes far longer than a case."""

    def __init__(self) -> None:
        self._loaded: tuple[str, ...] | None = None
        self._engines: dict[int, Engine] = {}

    def run(self, recipe: Recipe, case_ids: Ints | list[int], fatal: Mapping[int, str] | None = None) -> Shard:
        """The cases, in the order given. Those in `fatal` are not run, and are `failed` for the reason there."""
        return recipe.run(self, case_ids, fatal or {})

    def engine(self, recipe: Recipe, position: int) -> Engine:
        wanted = recipe.settings.engine, *(grid.digest for grid in recipe.study.grids)
        if wanted != self._loaded:
            self._loaded, self._engines = wanted, {}
        if position not in self._engines:
            self._engines[position] = open_engine(recipe.study.grids[position], recipe.settings.engine)
        return self._engines[position]


class Pool(Protocol):
    cpu_s: float  # spent on every run so far, loading grids included

    def run(self, recipe: Recipe, case_ids: Ints, then: Callable[[Shard], T]) -> Generator[T, None, None]:
        """Simulate in batches, and give `then(shard)` of each, in any order. `then` runs where the shard was made."""

    def release(self) -> None:
        """Give back the CPUs and memory held. The pool can still be used."""


class LocalPool:
    """This process alone."""

    def __init__(self) -> None:
        self.cpu_s = 0.0
        self._simulator = Simulator()

    def run(self, recipe: Recipe, case_ids: Ints, then: Callable[[Shard], T]) -> Generator[T, None, None]:
        size = recipe.batch_size
        for start in range(0, len(case_ids), size):
            began_s = time.process_time()
            value = then(self._simulator.run(recipe, case_ids[start : start + size]))
            self.cpu_s += time.process_time() - began_s
            yield value

    def release(self) -> None:
        self._simulator = Simulator()


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Masked integers stay integers, so that every shard has the same schema."""
    return pd.DataFrame(
        {
            name: pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values)) if np.ma.isMA(values) else values
            for name, values in columns.items()
        }
    )
