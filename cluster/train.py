"""Placing a training function on Ray Train's workers."""

import time
import uuid
from collections.abc import Callable

import ray
import ray.train.torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer

from cluster.signals import signals_restored
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.learn.core.training import training_device

RUNS = "_train"
RESTARTS = 3


class _Alone(TorchConfig):
    """One worker needs no process group, whose store would listen on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return Backend


def train_on_ray(work: Callable[[], None], folder: Folder, workers: int = 1) -> float:
    """Run `work` on each worker, on a GPU where the cluster has one for each. Returns their CPU seconds.

    `work` stores its own results, and runs again if a worker is lost. A fit costs seconds before it trains
    anything, so give one fit many small networks.
    """
    resources = ray.cluster_resources()
    if workers > max(resources.get("CPU", 0), 1):
        raise InputError(f"--train-workers {workers}: Ray has only {resources.get('CPU', 0):.0f} CPUs")
    runs = folder / RUNS
    # Always a new name: given a finished run's, Ray Train would return that run's result and train nothing.
    name = uuid.uuid4().hex
    trainer = TorchTrainer(
        _work,
        train_loop_config={"work": [ray.put(work)], "outcomes": runs / name},
        torch_config=_Alone() if workers == 1 else TorchConfig(),
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=resources.get("GPU", 0) >= workers),
        run_config=RunConfig(name, runs.path, runs.filesystem, failure_config=FailureConfig(max_failures=RESTARTS)),
    )
    try:
        with signals_restored():
            trainer.fit()
    except TrainingFailedError as error:
        raise OSError(f"training failed: {error}") from error
    outcomes = [(runs / name).read_json(f"worker-{rank}.json") for rank in range(workers)]
    if refusal := outcomes[0]["refusal"]:
        raise InputError(refusal)
    return sum(outcome["cpu_s"] for outcome in outcomes)


def _work(config: dict) -> None:
    refusal = None
    training_device.set(str(ray.train.torch.get_device()))
    try:
        ray.get(config["work"][0])()
    except InputError as error:  # a restart would not mend it
        refusal = str(error)
    rank = ray.train.get_context().get_world_rank()
    config["outcomes"].write_json(f"worker-{rank}.json", {"cpu_s": time.process_time(), "refusal": refusal})
