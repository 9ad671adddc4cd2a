"""A job's simulation, training and active learning, each placed on Ray."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cluster.coordinator import coordinate
from cluster.pool import SimulationPool
from cluster.start import ray_session
from cluster.train import train_on_ray
from dsa.data.simulate import OnProgress
from dsa.data.storage import Folder
from dsa.workflows.active import Campaign
from dsa.workflows.compute import Compute, Progress


class RayCompute(Compute):
    def __init__(self, progress: Progress, workers: int | None, train_workers: int) -> None:
        super().__init__(progress)
        self.pool = SimulationPool(workers)
        self._workers, self._train_workers = workers, train_workers
        self._elsewhere_s = 0.0

    @property
    def cpu_s(self) -> float:
        return super().cpu_s + self.pool.cpu_s + self._elsewhere_s

    def train(self, work: Callable[[], None], folder: Folder) -> None:
        self.pool.release()
        self._elsewhere_s += train_on_ray(work, folder, self._train_workers)

    def coordinate(self, campaign: Campaign, on_progress: OnProgress) -> None:
        self.pool.release()
        self._elsewhere_s += coordinate(campaign, self._workers, on_progress)


@contextmanager
def on_ray(
    folder: Folder, progress: Progress, address: str | None, workers: int | None, train_workers: int = 1
) -> Iterator[Compute]:
    """For a job that writes to `folder`."""
    with ray_session(address, workers, folder):
        compute = RayCompute(progress, workers, train_workers)
        try:
            yield compute
        finally:
            compute.pool.release()
