"""Where a job's work runs, and what it costs. `Compute` is this process; `cluster.compute` is the same on Ray."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from dsa.arrays import Ints
from dsa.data.claim import claim
from dsa.data.simulate import LocalPool, OnProgress, Pool, Progress, no_progress
from dsa.data.storage import Folder
from dsa.learn.core.examples import Examples, ExampleStore
from dsa.learn.trust.calibration import Risk, draw_calibration
from dsa.workflows.active import ActiveLearning

Trial = Callable[[Mapping[str, Any]], Iterator[dict[str, float]]]  # from settings to their scores as training goes on
Costs = dict[str, dict[str, int | float]]  # by stage: simulations, cpu_s and wall_s
COSTS, RESULT = "costs.json", "result.json"
FORMAT_VERSION = 1  # of a job's folder


@dataclass
class Stage:
    on_progress: OnProgress
    simulations: int


class Compute:
    def __init__(self, progress: Progress = no_progress) -> None:
        self.pool: Pool = LocalPool()
        self.progress = progress

    @property
    def cpu_s(self) -> float:
        """Spent so far, wherever the work ran."""
        return time.process_time()

    @contextmanager
    def session(self, folder: Folder) -> Iterator[None]:
        """Be ready for work that writes to `folder`. Sessions may nest."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the networks are small, and a seed should give one model on any number of cores
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            self.pool.release()

    def run_training(self, work: Callable[[], None], folder: Folder) -> None:
        """`folder` may be used for the run's own records."""
        work()

    def coordinate(self, learning: ActiveLearning, on_progress: OnProgress) -> None:
        learning.run(self.pool)

    def tune(self, trial: Trial, candidates: Sequence[Mapping[str, Any]], folder: Folder) -> list[dict[str, float]]:
        """Each candidate's last scores. Here none is stopped early."""
        return [deque(trial(candidate), 1).pop() for candidate in candidates]

    def run_job(
        self,
        folder: Folder,
        kind: str,
        settings: Mapping[str, Any],
        work: Callable[[], object],
        last_file: str = RESULT,
        **facts: Any,
    ) -> None:
        """`claim` the folder, and do or resume `work` unless the `last_file` that it writes is there."""
        finished = partial(folder.exists, last_file)
        with claim(folder, kind, FORMAT_VERSION, settings, finished=finished, **facts):
            if not finished():
                with self.session(folder):
                    work()

    @contextmanager
    def stage(self, folder: Folder, name: str, simulations: int = 0) -> Iterator[Stage]:
        """Show a stage's progress, and add its time to the folder's costs, also if it is interrupted."""
        began_s, cpu_before_s = time.monotonic(), self.cpu_s
        with self.progress(name) as on_progress:
            try:
                yield (stage := Stage(on_progress, simulations))
            finally:
                costs = read_costs(folder)
                earlier = costs.get(name, {"cpu_s": 0.0, "wall_s": 0.0})
                costs[name] = {
                    "simulations": stage.simulations,
                    "cpu_s": earlier["cpu_s"] + self.cpu_s - cpu_before_s,
                    "wall_s": earlier["wall_s"] + time.monotonic() - began_s,
                }
                folder.write_json(COSTS, costs)

    def train(self, folder: Folder, name: str, work: Callable[[], None]) -> None:
        """Run `work`, which trains networks and stores them, as a stage."""
        with self.stage(folder, name):
            self.run_training(work, folder)

    def gather(self, folder: Folder, name: str, store: ExampleStore, case_ids: Ints) -> Examples:
        """`ExampleStore.gather` as a stage."""
        with self.stage(folder, name) as stage:
            examples = store.gather(self.pool, case_ids, stage.on_progress)
            stage.simulations = examples.simulations
        return examples

    def calibration_cases(
        self, folder: Folder, store: ExampleStore, ids_per_point: int, risk: Risk, affordable: int | None = None
    ) -> Examples:
        """`draw_calibration` as a stage. The store's recipe must be a stream of its own."""
        with self.stage(folder, "Simulating the calibration cases") as stage:

            def label(ids: Ints) -> Examples:
                before, stage.simulations = stage.simulations, stage.simulations + len(ids)
                return store.gather(self.pool, ids, lambda done, _: stage.on_progress(before + done, stage.simulations))

            examples = draw_calibration(label, ids_per_point, risk, store.recipe.study.kinds_of, affordable)
            stage.simulations = examples.simulations
        return examples


def read_costs(folder: Folder) -> Costs:
    return folder.read_json(COSTS) if folder.exists(COSTS) else {}


def spent_s(folder: Folder) -> float:
    """The CPU time of a job's stages so far."""
    return sum(stage["cpu_s"] for stage in read_costs(folder).values())
