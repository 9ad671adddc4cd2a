"""The process that simulates."""

import os
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import ray
from threadpoolctl import threadpool_limits

from dsa.data.provenance import code_digest
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, Simulator
from dsa.errors import InputError
from dsa.sim.results import Status

Order = tuple[Recipe, Callable[[Shard], Any]]  # what to simulate, and what to do with each shard


class Reply(NamedTuple):
    value: Any
    failures: int
    cpu_s: float  # since the last reply, so the first includes starting up


@ray.remote(num_cpus=1)
class SimulationActor:
    """Keeps the grids of the latest study loaded."""

    def __init__(self, simulator: Callable[[], Simulator]) -> None:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
        threadpool_limits(1)
        pa.set_cpu_count(1)
        self._simulator = simulator()
        self._charged_s = 0.0

    def node(self, code: str) -> str:
        """Where it runs. `code` is the `code_digest` of whoever asks."""
        if code != code_digest():
            raise InputError(
                f"the node {socket.gethostname()} has another version of gridsa than this job began with, and "
                "their results would mix. Install the same version everywhere."
            )
        return ray.get_runtime_context().get_node_id()

    def run(self, order: Order | None, case_ids: list[int], fatal: Mapping[int, str], trial: bool) -> Reply:
        """`order` is sent once per run, and holds until the next."""
        if order is not None:
            self._order = order
        recipe, then = self._order
        shard = self._simulator.run(recipe, case_ids, fatal)
        value = None if trial else then(shard)
        before_s, self._charged_s = self._charged_s, time.process_time()
        return Reply(value, int((shard.rows.status == Status.FAILED).sum()), self._charged_s - before_s)
