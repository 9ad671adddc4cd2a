"""What the networks that judge operating points share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dsa.arrays import Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.spool import Rows, sample
from dsa.learn.prefault.features import least_spreads

LAST_DIGIT = 0.1  # of a feature's least spread: a table may be rounded to 0.0001 pu, 0.01° and 0.1 MW


class PointsNetwork(NeuralNetwork):
    centre: Tensor
    spread: Tensor
    caution: Tensor  # added to the logit

    def __init__(self, features: Sequence[str]) -> None:
        super().__init__()
        self._least_spread = least_spreads(features)
        self.register_buffer("centre", torch.zeros(len(features)))
        self.register_buffer("spread", torch.ones(len(features)))
        self.register_buffer("caution", torch.zeros(()))

    def prepare(self, examples: Examples) -> None:
        """Take these points' mean and spread as the origin and unit of each input."""
        self.centre[:], self.spread[:] = map(torch.from_numpy, self.moments(sample(examples.rows)))

    def moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Each input's mean and spread."""
        return inputs.mean(axis=0, dtype=float), np.maximum(inputs.std(axis=0, dtype=float), self._least_spread)

    def standardised(self, inputs: Floats) -> Floats:
        return (inputs - self.centre.numpy()) / self.spread.numpy()

    def lean_towards_alarm(self, stable: Rows, percent: float) -> None:
        self.caution.fill_(max(0.0, -float(np.quantile(self.logits(stable), 1 - percent / 100))))

    def rounding(self, count: int) -> Floats:
        """Errors in the inputs of so many points, such as a report's last digits leave."""
        return np.random.default_rng(0).uniform(-0.5, 0.5, (count, len(self.centre))) * LAST_DIGIT * self._least_spread
