"""A job's simulation, training, tuning and active learning, each placed on Ray."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from cluster.coordinator import coordinate
from cluster.pool import SimulationPool
from cluster.start import ray_session
from cluster.train import train_on_ray
from dsa.data.simulate import OnProgress, Progress
from dsa.data.storage import Folder
from dsa.workflows.active import ActiveLearning
from dsa.workflows.compute import Compute, Trial


class RayCompute(Compute):
    def __init__(self, progress: Progress, address: str | None, workers: int | None, train_workers: int = 1) -> None:
        super().__init__(progress)
        self.pool = SimulationPool(workers)
        self._address, self._workers, self._train_workers = address, workers, train_workers
        self._elsewhere_s = 0.0

    @property
    def cpu_s(self) -> float:
        return super().cpu_s + self.pool.cpu_s + self._elsewhere_s

    @contextmanager
    def session(self, folder: Folder) -> Iterator[None]:
        with ray_session(self._address, self._workers, folder), super().session(folder):
            yield

    def run_training(self, work: Callable[[], None], folder: Folder) -> None:
        self.pool.release()
        self._elsewhere_s += train_on_ray(work, folder, self._train_workers)

    def coordinate(self, learning: ActiveLearning, on_progress: OnProgress) -> None:
        self.pool.release()
        self._elsewhere_s += coordinate(learning, self._workers, on_progress)

    def tune(self, trial: Trial, candidates: Sequence[Mapping[str, Any]], folder: Folder) -> list[dict[str, float]]:
        from cluster.tune import tune_on_ray  # slow to import

        return tune_on_ray(trial, candidates, folder, self._workers)
