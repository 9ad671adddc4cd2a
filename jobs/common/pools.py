"""Where a command's simulations run."""

from collections.abc import Iterator
from contextlib import contextmanager

from dsa.data.simulate import LocalPool, Pool
from dsa.data.storage import Folder
from jobs.common.options import Job

WORTH_RAY_S = 15.0  # one process finishes less work than this before Ray's start has paid for itself


@contextmanager
def simulation_pool(job: Job, folder: Folder, work_s: float) -> Iterator[Pool]:
    if work_s < WORTH_RAY_S and not job.address:
        yield LocalPool()
        return
    from cluster.pool import SimulationPool
    from cluster.start import ray_session

    with ray_session(job.address, job.workers, folder), SimulationPool(job.workers) as pool:
        yield pool
