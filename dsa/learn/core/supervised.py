"""Supervised contrastive training from scratch, for either task."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from dsa.arrays import Flags, Floats, Ints
from dsa.errors import InputError
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.spool import by_chunk, sample
from dsa.learn.core.training import Schedule, epochs
from dsa.settings import Settings

NOISE = 0.01  # of each feature's spread
BATCH_SIZE = 256

Subset = Literal["I", "II", "III", "IV"]
Architecture = Literal["margins", "slack", "mlp", "cnn", "lstm"]


class Training(Settings):
    """The defaults are those of a pre-fault model. `Task.settled` gives the others."""

    method: Literal["default", "paper"] = "default"
    """`paper` is the contrastive paper's: its CNN and loss, with no margin and no class weight."""
    features: Subset = "II"
    """Of a pre-fault model: line flows (I), with voltages (II), with generators and loads (III), or all (IV), which
    the `margins` network takes by default."""
    network: Architecture | None = None
    """Of a pre-fault model. By default `margins`, though `slack` is tried first where angles alone are judged."""
    imbalance: float | None = Field(default=None, ge=1, le=1e6)
    """Train at this many stable samples to one unstable, by leaving samples out."""
    width: int = Field(default=64, ge=4, le=2048)
    """Of the network's layers."""
    epochs: int = Field(default=100, ge=1, le=100_000)
    """Passes over the samples."""
    min_steps: int = Field(default=300, ge=1, le=1_000_000)
    """A small dataset gets more passes, up to this many batches. The `margins` network takes 2000."""
    learning_rate: float = Field(default=1e-2, gt=0, le=1)
    """At its peak."""
    contrastive_weight: float = Field(default=0.1, ge=0, lt=1)
    """λ, the share of the supervised contrastive loss. The `margins` network takes 0."""
    temperature: float = Field(default=0.1, gt=0)
    """τ, of that loss."""
    augment_share: float = Field(default=0.0, ge=0, le=1)
    """δ, as a quantile: this share of each class, nearest its centre, gets a noisy copy."""
    margin_weight: float = Field(default=4.0, ge=0)
    """Of the simulated stability margin, as a second target."""
    balance: float = Field(default=1.0, ge=0, le=1)
    """An unstable sample weighs (stable / unstable samples) to this power. At 1 the classes weigh the same. The
    `margins` network takes 0."""
    false_alarms: float = Field(default=0.45, ge=0, le=50)
    """A pre-fault model leans towards alarm until at least this percent of its secure training points raise one."""

    def with_defaults(self, **defaults: Any) -> Self:
        """With the method's own values, or else these, for whatever was not given."""
        defaults = {"network": "slack"} | defaults | (_PAPER if self.method == "paper" else {})
        return type(self)(**defaults | self.model_dump(exclude_unset=True, exclude_none=True))

    def loss(self, unstable: Flags) -> StabilityLoss:
        odds = max((~unstable).sum(), 1) / max(unstable.sum(), 1)
        shared = self.model_dump(include={"margin_weight", "contrastive_weight", "temperature"})
        return StabilityLoss(**shared, unstable_weight=max(odds, 1) ** self.balance)


_PAPER: dict[str, Any] = {
    **{"network": "cnn", "epochs": 20, "learning_rate": 5e-3, "augment_share": 0.5},
    **{"margin_weight": 0.0, "balance": 0.0, "false_alarms": 0.0},
}


def learn(network: NeuralNetwork, examples: Examples, training: Training, seed: int) -> Iterator[float]:
    """Train a fresh network in place on trainable examples. After each epoch, yield the share that is done."""
    network.prepare(examples)
    examples = examples.encoded(network.encode)
    arrays = network.training_arrays(with_noisy_copies(examples, training.augment_share, np.random.default_rng(seed)))
    schedule = Schedule(batch_size=BATCH_SIZE, **training.model_dump(include={"epochs", "min_steps", "learning_rate"}))
    for done, _ in epochs(
        network, arrays, network.loss(training.loss(examples.unstable), len(examples)), schedule, seed
    ):
        if done == 1 and training.false_alarms:
            network.lean_towards_alarm(examples.rows[~examples.unstable], training.false_alarms)
        yield done


def at_imbalance(unstable: Flags, ratio: float, rng: np.random.Generator) -> Ints:
    """The most rows that hold `ratio` stable samples to one unstable."""
    stable_rows, unstable_rows = rng.permutation(np.flatnonzero(~unstable)), rng.permutation(np.flatnonzero(unstable))
    kept = min(len(unstable_rows), int(len(stable_rows) / ratio))
    if not kept:
        raise InputError(f"imbalance {ratio:g} cannot be met by {len(stable_rows):,} stable of {len(unstable):,} cases")
    return np.sort(np.r_[stable_rows[: round(kept * ratio)], unstable_rows[:kept]])


def with_noisy_copies(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """Equation 8. Noise could carry a sample near the boundary across it, so only central ones are copied."""
    if not share:
        return examples
    spread, central = sample(examples.rows).std(axis=0), []
    for members in filter(len, (np.flatnonzero(examples.unstable), np.flatnonzero(~examples.unstable))):
        centre = sample(examples.rows[members]).mean(axis=0)
        distance = by_chunk(partial(_distance, centre, spread), examples.rows[members])
        central += members[np.argsort(distance, kind="stable")[: int(share * len(members))]].tolist()
    copies = examples[np.array(central, int)]
    return joined([examples, copies.encoded(lambda x: x + NOISE * spread * rng.standard_normal(x.shape, np.float32))])


def _distance(centre: Floats, spread: Floats, features: Floats) -> Floats:
    return np.linalg.norm(standardised(features, centre, spread), axis=1)


def standardised(features: Floats, centre: Floats, spread: Floats) -> Floats:
    """A feature that never varies counts for nothing."""
    return (features - centre) / np.where(spread > 1e-6 * (1 + abs(centre)), spread, np.inf)
