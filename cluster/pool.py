"""Simulation actors, as many as the work needs and the cluster has room for."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.metrics import Counter

from cluster.actor import SimulationActor
from cluster.schedule import Schedule, Task, WorkersKeepDying
from dsa.arrays import Ints
from dsa.data.provenance import code_digest
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, Simulator
from dsa.errors import InputError

TICK_S = 0.5
IDLE_S = 30.0  # an actor with nothing to do for this long gives its CPU back
WORK_PER_NEW_CPU_S = 30.0  # less than this would be over before a new node had started
PATIENCE_S = 600.0  # allows for compiling on a cold cache
SLOWEST = 100  # times the estimate, added to the patience
FAILED_STARTS = 20

T = TypeVar("T")


@dataclass(eq=False)
class _Worker:
    actor: Any
    node: str | None = None  # known once it has started
    task: Task | None = None
    order: ray.ObjectRef | None = None  # the one that its actor holds
    since_s: float = field(default_factory=time.monotonic)


class SimulationPool:
    """For a driver or a coordinator actor, inside a Ray session. One `run` at a time.

    With `workers`, it asks the cluster for that many. Otherwise it uses every CPU, and asks for more while enough
    work is left. Actors start on demand and stay between runs. Each holds a CPU, so `release` them before training.
    """

    def __init__(self, workers: int | None = None, simulator: Callable[[], Simulator] = Simulator) -> None:
        self.cpu_s = 0.0
        self.retries = 0
        self._most, self._simulator = workers, simulator
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._replies: SimpleQueue[tuple[_Worker, Future[Any]]] = SimpleQueue()
        self._failed_starts = 0
        self._cases = Counter("dsa_cases", "Cases simulated")
        self._failures = Counter("dsa_failures", "Cases recorded as failed")
        self._retries = Counter("dsa_retries", "Batches sent again after their worker was lost")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """End every actor. The next run starts new ones."""
        for worker in list(self._workers):
            self._dismiss(worker)

    def run(self, recipe: Recipe, case_ids: Ints, then: Callable[[Shard], T]) -> Generator[T, None, None]:
        """Simulate in batches, and give `then(shard)` of each as it finishes.

        `then` runs in the actor, and again if the actor is lost before it replies.
        """
        schedule = Schedule(recipe.batches(np.asarray(case_ids)))
        if len(case_ids):
            recipe.study.prepare()  # once here, and not in every actor
        order = ray.put((recipe, then))
        reviewed_s = -TICK_S
        try:
            while schedule.cases_left:
                if time.monotonic() - reviewed_s >= TICK_S:
                    self._end_hung(schedule, recipe.case_cost_s, recipe.longest_wait_s(len(case_ids)))
                    self._resize(schedule.waiting, schedule.cases_left * recipe.case_cost_s)
                    reviewed_s = time.monotonic()
                self._feed(schedule, order)
                try:
                    worker, reply = self._replies.get(timeout=TICK_S)
                except Empty:
                    continue
                values = self._receive(schedule, worker, reply)
                self._feed(schedule, order)  # before the caller takes its time over the values
                yield from values
        finally:
            for worker in [worker for worker in self._workers if worker.task]:
                self._dismiss(worker)
            self._resize(0, 0.0)

    def _feed(self, schedule: Schedule, order: ray.ObjectRef) -> None:
        while self._idle and schedule.waiting:
            worker = self._idle.pop()
            task = worker.task = schedule.take()
            trial = task.trial_for is not None
            news, worker.order = None if worker.order is order else order, order
            self._await(worker, worker.actor.run.remote(news, task.case_ids.tolist(), task.fatal, trial))

    def _await(self, worker: _Worker, reply: ray.ObjectRef) -> None:
        # `ray.wait` costs time in proportion to the number of actors, on every call. A callback does not.
        worker.since_s = time.monotonic()
        reply.future().add_done_callback(lambda done: self._replies.put((worker, done)))

    def _receive(self, schedule: Schedule, worker: _Worker, done: Future[Any]) -> list[Any]:
        if worker not in self._workers:
            return []
        try:
            reply = done.result()
        except RayTaskError as error:
            if isinstance(error.cause, InputError | OSError):
                raise error.cause from None
            raise
        except RayError as error:
            self._lose(schedule, worker, error)
            return []
        task, worker.task, worker.since_s = worker.task, None, time.monotonic()
        self._idle.append(worker)
        if task is None:
            worker.node, self._failed_starts = reply, 0
            return []
        schedule.finished(task)
        self.cpu_s += reply.cpu_s
        if task.trial_for is not None:
            return []
        self._cases.inc(len(task.case_ids))
        if reply.failures:
            self._failures.inc(reply.failures)
        return [reply.value]

    def _lose(self, schedule: Schedule, worker: _Worker, error: RayError) -> None:
        self._dismiss(worker)
        if worker.task is None:
            self._failed_starts += 1
            if self._failed_starts > FAILED_STARTS + len(self._workers):
                raise WorkersKeepDying(f"simulation actors cannot start: {error}")
            return
        self._count_retry()
        if worker.node in {node["NodeID"] for node in ray.nodes() if node["Alive"]}:
            schedule.struck(worker.task, "died")
        else:
            schedule.interrupted(worker.task)

    def _end_hung(self, schedule: Schedule, case_cost_s: float, wait_s: float) -> None:
        if not self._replies.empty():  # one of them may be from a worker that looks late
            return
        for worker in list(self._workers):
            waited_s, task = time.monotonic() - worker.since_s, worker.task
            if task and waited_s > PATIENCE_S + wait_s + SLOWEST * case_cost_s * len(task.case_ids):
                self._dismiss(worker)
                self._count_retry()
                schedule.struck(task, "hung")

    def _resize(self, waiting: int, work_s: float) -> None:
        """Actors that wait for a CPU are the autoscaler's signal, and unlike a resource request they end with us."""
        cpus = int(ray.cluster_resources().get("CPU", 0))
        most = self._most or max(cpus, min(int(work_s / WORK_PER_NEW_CPU_S), 2 * cpus + 8), 1)
        needed = min(most, waiting + sum(worker.task is not None for worker in self._workers))
        for _ in range(needed - len(self._workers)):
            worker = _Worker(SimulationActor.remote(self._simulator))  # type: ignore[attr-defined]
            self._workers.add(worker)
            self._await(worker, worker.actor.node.remote(code_digest()))
        # Those that the cluster has room for may finish starting, for the next run. The newest go first.
        starting = sorted((worker for worker in self._workers if not worker.node), key=lambda worker: -worker.since_s)
        spare = starting[: max(0, len(self._workers) - max(needed, cpus))]
        if not waiting:
            spare += [worker for worker in self._idle if time.monotonic() - worker.since_s > IDLE_S]
        for worker in spare:
            self._dismiss(worker)

    def _dismiss(self, worker: _Worker) -> None:
        ray.kill(worker.actor)
        self._workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)

    def _count_retry(self) -> None:
        self.retries += 1
        self._retries.inc()
