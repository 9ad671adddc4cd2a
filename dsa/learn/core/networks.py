"""What every network takes and gives."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import nn

from dsa.arrays import Flags, Floats, Ints
from dsa.learn.core.examples import Examples, Inputs
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.spool import Rows, by_chunk
from dsa.learn.core.training import Loss
from dsa.pmu.window import SAMPLES

INFERENCE_BATCH = 512
AT_RISK = 3  # plants that are named
T = TypeVar("T")


class Judgement(NamedTuple, Generic[T]):
    """A network maps a batch of feature rows to this."""

    logit: T  # the log odds that a case is unstable
    margin: T  # an estimate of its stability margin, from 1 (undisturbed) to -1
    embedding: T  # [case, width]: what the contrastive loss and the query strategies compare


class NeuralNetwork(nn.Module):
    """Maps feature rows to a `Judgement`."""

    looks: tuple[int, ...] = (SAMPLES,)  # after a fault, the samples that it has read at each of its verdicts

    @property
    def inputs(self) -> Inputs | None:
        """In place of its design's, where it has learnt how to read its grid."""
        return None

    def encode(self, inputs: Floats) -> Floats:
        """Feature rows from its design's `inputs`. They differ only where a network learns its own features."""
        return inputs

    def as_reported(self, features: Rows) -> Rows:
        """Simulated features, with the rounding that users' files have, so that it is not taken for drift."""
        return features

    def drift_features(self, features: Rows) -> Rows:
        """The part of its features in which drift is sought."""
        return features

    def at_risk(self, features: Rows) -> Ints:
        """[case, look, rank]: the buses of the plants likeliest to break away, or 0. Most networks know of none."""
        return np.zeros((len(features), len(self.looks), 0), int)

    def logits(self, features: Rows) -> Floats:
        return by_chunk(lambda chunk: judge(self, chunk).logit, features)

    def look_logits(self, features: Rows) -> Floats:
        """[case, look]. Most networks look once."""
        return self.logits(features)[:, None]

    def prepare(self, examples: Examples) -> None:
        """Take from its training cases, not yet encoded, whatever a fresh network needs besides gradients."""

    def training_arrays(self, examples: Examples) -> tuple[Rows, Flags, Floats]:
        """As `StabilityLoss` takes them for this network."""
        return examples.arrays()

    def loss(self, usual: StabilityLoss, cases: int) -> Loss:
        """What it is trained by on so many cases, with the usual loss's settings."""
        return usual

    def lean_towards_alarm(self, stable: Rows, percent: float) -> None:
        """Until this share of these stable cases raise one. Only some networks can."""


def judge(network: nn.Module, features: Floats) -> Judgement[Floats]:
    """Run a network that is on the CPU and in evaluation mode."""
    if len(features) <= INFERENCE_BATCH:
        with torch.inference_mode():
            return Judgement(*(part.numpy() for part in network(torch.from_numpy(features))))
    batches = [judge(network, features[k : k + INFERENCE_BATCH]) for k in range(0, len(features), INFERENCE_BATCH)]
    return Judgement(*map(np.concatenate, zip(*batches, strict=True)))


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers = [(nn.Linear(a, b), nn.SiLU()) for a, b in pairwise(widths)]
    return nn.Sequential(*chain.from_iterable(layers))
