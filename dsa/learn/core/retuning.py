"""The steps of active transfer, for either task: borrow similar samples, freeze shallow layers, and fine-tune."""

from copy import deepcopy
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from torch import nn

from dsa.arrays import Floats, Ints
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.networks import NeuralNetwork, judge
from dsa.learn.core.queries import STRATEGIES, Strategy
from dsa.learn.core.spool import sample
from dsa.learn.core.supervised import BATCH_SIZE, standardised
from dsa.learn.core.training import Schedule, train
from dsa.settings import Settings

EPOCHS = 25
TUNED_LAYERS = 3
MOST_INSTANCES = 2000
MOST_SEARCHED = 20_000  # of the old dataset's samples
MOST_COMPARED = 2000  # target samples that each source sample is measured against


class Retuning(Settings):
    method: Literal["default", "paper"] = "default"
    """`paper` tunes the last layer alone, and borrows the nearest old samples however far they are."""
    budget: int = Field(default=100, ge=1, le=1_000_000)
    """The most labels to ask for."""
    batch: int = Field(default=10, ge=1)
    """Labels asked for in each round."""
    strategy: Strategy = "uncertainty"
    """How they are picked. The most uncertain are those of highest entropy."""
    instance_share: float = Field(default=0.1, ge=0, le=1)
    """θ, as a quantile: at most this share of the old dataset, nearest the new conditions, is learnt from again."""
    tuned_layers: int | None = Field(default=None, ge=1)
    """Fine-tune this many of the last layers, and freeze the rest. By default 3, or a refit of the `slack` head."""
    steps: int = Field(default=300, ge=1, le=1_000_000)
    """The fewest batches of fine-tuning in each round."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """At its peak. By default 0.001, or 0.01 for a single layer."""

    @property
    def first_batch(self) -> int:
        return min(self.batch, self.budget)

    def settled(self) -> Self:
        paper: dict[str, Any] = {"tuned_layers": 1} if self.method == "paper" else {}
        return type(self)(**paper | self.model_dump(exclude_unset=True))


class Retuner:
    """Makes networks for new conditions from an old one and some labels. It takes examples that are not encoded."""

    def __init__(
        self, network: NeuralNetwork, unlabelled: Floats, settings: Retuning, loss: StabilityLoss, seed: int
    ) -> None:
        self.start, self.settings, self._loss, self._seed = deepcopy(network), settings, loss, seed

    def first_queries(self, encoded: Floats, at_random: int = 0) -> Ints:
        """Positions among the candidates."""
        count, rng = self.settings.first_batch - at_random, np.random.default_rng(self._seed)
        chosen = STRATEGIES[self.settings.strategy](judge(self.start, encoded), count, rng)
        return np.r_[chosen, rng.permutation(np.delete(np.arange(len(encoded)), chosen))[:at_random]]

    def retuned(self, design: Any, labelled: Examples, borrowed: Examples | None) -> tuple[Any, NeuralNetwork]:
        """The new network and its design. `borrowed` holds old samples whose labels are still true."""
        network = deepcopy(self.start)
        self._fine_tune(network, labelled, borrowed)
        return design, network

    def _fine_tune(self, network: NeuralNetwork, labelled: Examples, borrowed: Examples | None) -> None:
        settings, parts = self.settings, [labelled.trainable()]
        if borrowed:  # a gradient step should meet as many new labels as borrowed ones
            parts = parts * max(1, len(borrowed) // len(labelled)) + [borrowed]
        if not (examples := joined(parts).encoded(network.encode)):
            return
        layers = [module for module in network.modules() if isinstance(module, nn.Linear | nn.Conv1d | nn.LSTM)]
        for layer in layers[: -(settings.tuned_layers or TUNED_LAYERS)]:
            layer.requires_grad_(False)
        rate = settings.learning_rate or (1e-2 if settings.tuned_layers == 1 else 1e-3)
        schedule = Schedule(epochs=EPOCHS, min_steps=settings.steps, batch_size=BATCH_SIZE // 2, learning_rate=rate)
        train(network, network.training_arrays(examples), self._loss, schedule, self._seed)
        network.requires_grad_()


def similar(source: Examples, target: Floats, share: float, among_them: bool) -> Examples:
    """Equation 10: the source samples nearest to any target sample, by standardised Euclidean distance.

    With `among_them`, only those that are as near to one as the target samples are to each other.
    """
    from sklearn.neighbors import NearestNeighbors  # slow to import, and only adapting needs it

    source, target = source[sample(np.arange(len(source)), MOST_SEARCHED)].trainable(), target.reshape(len(target), -1)
    target = target[np.isfinite(target).all(axis=1)][:MOST_COMPARED]
    both = np.vstack([source.features.reshape(len(source), -1), target])
    old, new = np.split(standardised(both, both.mean(axis=0), both.std(axis=0)), [len(source)])
    neighbours = NearestNeighbors(n_neighbors=1).fit(new)
    distance = neighbours.kneighbors(old)[0][:, 0]
    rows = np.argsort(distance, kind="stable")[: min(int(share * len(source)), MOST_INSTANCES)]
    if among_them and len(new) > 1:
        rows = rows[distance[rows] <= np.quantile(neighbours.kneighbors()[0], 0.95)]
    return source[np.sort(rows)]
