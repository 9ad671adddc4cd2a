"""The training loop, for any network and loss. It needs no Ray; `cluster.train` places it on workers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import LambdaLR

from dsa.learn.core.spool import Rows
from dsa.settings import Settings

Loss = Callable[..., Tensor]  # (network, *tensors of a batch). It may only call the network
N = TypeVar("N", bound=nn.Module)
WARM_UP = 0.05  # share of the steps over which the learning rate rises
MAX_GRADIENT_NORM = 1.0


class Schedule(Settings):
    """AdamW, with a learning rate that warms up and then falls to zero along a cosine."""

    epochs: int = Field(10, ge=1)
    min_steps: int = Field(1, ge=1)  # small sets get more epochs, up to this many steps
    batch_size: int = Field(256, ge=1)  # over all workers
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.01, ge=0)


training_device = ContextVar("training_device", default="cpu")  # a worker that has a GPU sets it


def is_leader() -> bool:
    """Of several workers that train together, the one that stores the result."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def fresh_network(build: Callable[[], N], seed: int) -> N:
    """A network whose initial weights depend on the seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return build().eval()


def train(network: nn.Module, arrays: Sequence[Rows], loss: Loss, schedule: Schedule, seed: int = 0) -> list[float]:
    """Train in place, and return each epoch's mean loss. See `epochs`."""
    return [mean_loss for _, mean_loss in epochs(network, arrays, loss, schedule, seed)]


def epochs(
    network: nn.Module, arrays: Sequence[Rows], loss: Loss, schedule: Schedule, seed: int = 0
) -> Iterator[tuple[float, float]]:
    """Train in place on the rows of `arrays`, and after each epoch yield the share that is done and the mean loss.

    Rows are read a batch at a time. Frozen parameters stay as they are. Training runs on the `training_device`, and
    each epoch ends with the network on the CPU, ready to be judged. In a torch process group every worker passes the
    same arguments and takes its share of each batch.
    """
    device = training_device.get()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    count = len(arrays[0])
    batches = math.ceil(count / schedule.batch_size)
    total_epochs = max(schedule.epochs, math.ceil(schedule.min_steps / batches))
    parameters = [p for p in network.to(device).parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    rates = LambdaLR(optimiser, lambda step: _rate_factor((step + 0.5) / (total_epochs * batches)))
    shuffler = torch.Generator().manual_seed(seed)
    for epoch in range(1, total_epochs + 1):
        network.to(device).train()
        # Wrapped anew in each epoch, since moving a network between devices drops the hooks on its gradients.
        shared = DistributedDataParallel(network, find_unused_parameters=True) if workers > 1 else network
        total = torch.zeros((), device=device)
        for rows in torch.randperm(count, generator=shuffler).tensor_split(batches):
            share = (rows[rank::workers] if len(rows) >= workers else rows).numpy()
            value = loss(shared, *(torch.as_tensor(np.asarray(array[share]), device=device) for array in arrays))
            optimiser.zero_grad()
            value.backward()
            nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            rates.step()
            total += value.detach()
        network.cpu().eval()
        yield epoch / total_epochs, float(total) / batches


def _rate_factor(progress: float) -> float:
    return min(progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
