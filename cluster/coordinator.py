"""The active-learning coordinator: an actor that picks cases, sends them to simulation actors, and fine-tunes."""

import time

import ray
from ray.exceptions import RayTaskError

from cluster.pool import SimulationPool
from dsa.data.simulate import OnProgress
from dsa.errors import InputError
from dsa.workflows.active import ActiveLearning

RESTARTS = 5
POLL_S = 2.0


# It reserves no CPU, or on a small machine it would keep out the simulation actors that it waits for.
@ray.remote(num_cpus=0, max_restarts=RESTARTS, max_task_retries=RESTARTS)
class Coordinator:
    """Its state is the rounds' folder, so after a restart it goes on where it was."""

    def run(self, learning: ActiveLearning, workers: int | None) -> float:
        with SimulationPool(workers) as pool:
            learning.run(pool)
        return time.process_time() + pool.cpu_s


def coordinate(learning: ActiveLearning, workers: int | None, on_progress: OnProgress) -> float:
    """Run the rounds to their end. Returns the CPU seconds of the coordinator and its simulations."""
    coordinator = Coordinator.remote()  # type: ignore[attr-defined]
    try:
        reply, running = coordinator.run.remote(learning, workers), True
        while running:
            running = not ray.wait([reply], timeout=POLL_S)[0]
            on_progress(max((len(asked) for asked, _ in learning.rounds()), default=0), learning.budget)
        return ray.get(reply)
    except RayTaskError as error:
        raise (error.cause if isinstance(error.cause, InputError | OSError) else error) from None
    finally:
        ray.kill(coordinator)
