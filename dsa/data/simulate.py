"""From case ids to shards, in this process. `cluster.pool` spreads the same work over Ray."""

import pickle
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from dsa.arrays import Ints
from dsa.data.shard import Shard
from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.grids.study import Draw, Study
from dsa.grids.synthetic.guesses import Guesses
from dsa.sim.engine import Engine, SimulationSettings, open_engine
from dsa.sim.events import EventTable, require_room
from dsa.sim.findings import quick_findings
from dsa.sim.results import BUSES, CHANNELS, COLUMNS, PMU_RATE_HZ, UNITS, Status

SHARD_BYTES, BATCH_BYTES = 80e6, 250e6
MOST_CASES = 2048  # in a shard
FEWEST_CASES = 32  # that keep the batch engine's lanes full
AMPLE_CASES = 128  # that keep them full although runs differ in length
ANDES_CASES = 4
LARGEST_CASE_BYTES = 500e6
USUAL_RUN_S = 6.0  # until it settles
POINTS_PER_GUESS = 32  # in a row, so that a batch seldom needs two engines

# What a case that never ran has in the columns that are not numbers.
_BLANKS = {"status": Status.FAILED.value, "islands": 0, "settled": False, "swings_growing": False}
_BLANKS |= dict.fromkeys(("reason", "critical_machines", *BUSES, *UNITS), "")
RESULT_COLUMNS = {name: _BLANKS.get(name, np.nan) for name in COLUMNS}

T = TypeVar("T")
OnProgress = Callable[[int, int], None]  # cases done, and cases in all
Progress = Callable[[str], AbstractContextManager[OnProgress]]  # opens a bar with this label


def no_progress(label: str) -> AbstractContextManager[OnProgress]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True, eq=False)
class Recipe:
    """With a case's id, this decides all of its content."""

    study: Study
    seed: int
    settings: SimulationSettings = field(default_factory=SimulationSettings)
    windows_kept: bool = field(default=True, kw_only=True)  # if only features are, a batch may hold more
    guesses: Guesses | None = field(default=None, kw_only=True)  # they take turns, and change no point or event

    def __post_init__(self) -> None:
        self._require_room()
        if self.case_bytes > LARGEST_CASE_BYTES:
            raise InputError(
                f"each case would record {self.case_bytes / 1e6:,.0f} MB, and the limit is "
                f"{LARGEST_CASE_BYTES / 1e6:.0f} MB. Shorten the window or the traced run."
            )

    def _require_room(self) -> None:
        study = self.study
        EventTable(study.contingencies, study.grids[0]).require_room(self.settings)
        if not study.contingencies:
            require_room("the scenario mix", study.mix.last_event_s, self.settings)

    def __getstate__(self) -> bytes:
        # Ray would hand the arrays over read-only, for which Numba compiles every kernel a second time.
        return pickle.dumps(self.__dict__, protocol=4)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))

    @cached_property
    def simulated(self) -> Sequence[Grid]:
        """The study's grids, under one guess after another."""
        guesses, grids = self.guesses, self.study.grids
        return [guesses.applied(grid, k) for k in range(len(guesses)) for grid in grids] if guesses else grids

    @property
    def extra_settings(self) -> dict[str, Any]:
        """Whatever else a subclass's rows depend on, for the manifest."""
        return {}

    @property
    def approximations(self) -> list[str]:
        return list(dict.fromkeys(line for grid in self.study.grids for line in grid.approximations))

    @property
    def warnings(self) -> list[str]:
        """What is known against its grids. One that does not start at rest is refused."""
        grids = self.study.grids
        found = [(grid.name, line) for grid in grids for line in quick_findings(grid, self.settings.engine)]
        return [f"{name}: {line}" if len(grids) > 1 else line for name, line in found]

    @property
    def facts(self) -> dict[str, Any]:
        """What the manifest states about the simulation, and does not compare when a job resumes."""
        load_model = self.study.grids[0].load_model.model_dump()
        return {"load_model": load_model, "approximations": self.approximations, "warnings": self.warnings}

    @property
    def window_shape(self) -> tuple[int, int, int]:
        return len(CHANNELS), self.settings.window_frames, len(self.study.measured_numbers)

    @property
    def case_bytes(self) -> float:
        grid, settings = self.study.grids[0], self.settings
        traced = 2 * len(grid.generators.bus) + len(grid.buses.number) if settings.traces else 0
        return float(4 * np.prod(self.window_shape) + 8 * traced * settings.longest_s * PMU_RATE_HZ)

    @property
    def batch_size(self) -> int:
        """A power of two, so that batches and sampled operating points line up. It never depends on the workers."""
        most = ANDES_CASES if self.settings.engine == "andes" else FEWEST_CASES if self.settings.traces else MOST_CASES
        room = SHARD_BYTES if self.windows_kept else np.clip(AMPLE_CASES * self.case_bytes, SHARD_BYTES, BATCH_BYTES)
        return int(2 ** np.floor(np.log2(np.clip(room / self.case_bytes, 1, most))))

    @property
    def case_cost_s(self) -> float:
        """A rough guess at the CPU time of a case, for planning only."""
        buses, settings = len(self.study.grids[0].buses.number), self.settings
        per_second = 0.2 + 2e-3 * buses if settings.engine == "andes" else 2e-5 + 6e-7 * buses
        finer = max(1, 1 / PMU_RATE_HZ / settings.max_step_s) if settings.max_step_s else 1
        return per_second * (settings.duration_s or USUAL_RUN_S) * finer + (
            1e-7 * self.case_bytes if settings.traces else 0
        )

    def batches(self, case_ids: Ints) -> list[Ints]:
        """The ids that a worker takes together."""
        size = self.batch_size
        return [case_ids[start : start + size] for start in range(0, len(case_ids), size)]

    def longest_wait_s(self, cases: int) -> float:
        """How long a worker may have to wait on something other than its engine, in a run of so many cases."""
        return 0.0

    def run(self, simulator: "Simulator", case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        """What `Simulator.run` does. A subclass may make other rows of its ids."""
        return self._simulate(simulator, self.study.cases(self.seed, case_ids), fatal)

    def _simulate(self, simulator: "Simulator", draw: Draw, fatal: Mapping[int, str]) -> Shard:
        study, count, case_ids = self.study, len(draw.cases), draw.columns["case_id"]
        columns = {
            name: np.full(count, blank, object if isinstance(blank, str) else None)
            for name, blank in RESULT_COLUMNS.items()
        }
        skipped = np.isin(case_ids, list(fatal))
        columns["reason"][skipped] = [fatal[case_id] for case_id in case_ids[skipped]]
        traces: list[pd.DataFrame | None] = [None] * count
        window = np.empty((count, *self.window_shape), np.float32)
        turns = draw.columns["operating_point"] // POINTS_PER_GUESS
        positions = (turns * len(study.grids) + draw.grid) % len(self.simulated)
        for position in np.unique(positions[~skipped]).tolist():
            rows = np.flatnonzero((positions == position) & ~skipped)
            cases = [draw.cases[row] for row in rows]
            results = simulator.engine(self, position).run(cases, self.settings, study.measured[draw.grid[rows[0]]])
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
        return Shard(as_table(draw.columns | columns), window, traces)


class WindowRecipe(Recipe):
    """Runs that end with their window, for what PMUs see of cases that have no label yet. None is `stable`."""

    @classmethod
    def of(cls, recipe: Recipe) -> "WindowRecipe":
        settings = recipe.settings.model_copy(update={"duration_s": recipe.settings.window_s})
        return cls(recipe.study, recipe.seed, settings, guesses=recipe.guesses)

    def _require_room(self) -> None:
        pass


class Simulator:
    """Keeps the engines of the latest study's grids, since loading a grid takes far longer than a case."""

    def __init__(self) -> None:
        self._engines: dict[tuple[str, str], Engine] = {}

    def run(self, recipe: Recipe, case_ids: Ints | list[int], fatal: Mapping[int, str] | None = None) -> Shard:
        """The cases, in the order given. Those in `fatal` are not run, and are `failed` for the reason there."""
        return recipe.run(self, case_ids, fatal or {})

    def engine(self, recipe: Recipe, position: int) -> Engine:
        name, grids = recipe.settings.engine, recipe.simulated
        wanted: list[tuple[str, str]] = [(name, grid.digest) for grid in grids]
        engines = {key: engine for key, engine in self._engines.items() if key in wanted}
        if wanted[position] not in engines:
            engines[wanted[position]] = open_engine(grids[position], name)
        self._engines = engines  # replaced and never changed, since threads may share it
        return engines[wanted[position]]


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
        for batch in recipe.batches(case_ids):
            began_s = time.process_time()
            value = then(self._simulator.run(recipe, batch))
            self.cpu_s += time.process_time() - began_s
            yield value

    def release(self) -> None:
        self._simulator = Simulator()


def as_table(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Masked integers stay integers, so that every shard has the same schema."""
    return pd.DataFrame(
        {
            name: pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values)) if np.ma.isMA(values) else values
            for name, values in columns.items()
        }
    )
