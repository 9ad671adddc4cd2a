"""The two ways to learn: the default, and the transfer paper's as written. The bank and the transfer take either."""

from copy import deepcopy
from typing import ClassVar

import numpy as np
from pydantic import Field

from dsa.arrays import Floats
from dsa.grids.grid import Grid
from dsa.grids.study import Study
from dsa.grids.synthetic.variants import source_variants
from dsa.learn.core.examples import Examples
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.spool import sample
from dsa.learn.core.training import Schedule, fresh_network, train
from dsa.learn.postfault.features import BINS
from dsa.learn.postfault.networks import ScaleFreeDesign
from dsa.learn.postfault.paper_networks import PaperDesign, reconstruction_error
from dsa.settings import Settings

LARGE_SET = 20_000
HARD_SHARE, PLAIN_SHARE = 0.2, 0.08  # of a large set: the cases judged worst, and a sample of the rest


class DefaultMethod(Settings):
    """The scale-free network, trained on varied source grids and fine-tuned on the labels it asks for."""

    name: ClassVar[str] = "default"

    bank_scale: float = Field(8.0, gt=0, le=1000)
    """Cases for each source grid, as a multiple of the paper's."""
    variants: int = Field(16, ge=1, le=1000)
    """Sets of added plants, inertias, controls and converter shares drawn for each source grid."""
    width: int = Field(64, ge=4, le=2048)
    """Of the network's layers."""
    epochs: int = Field(30, ge=1)
    """Passes over the source cases."""
    learning_rate: float = Field(1e-2, gt=0)
    """At its peak, when training from scratch."""
    fine_tune_steps: int = Field(60, ge=1)
    """The fewest batches of fine-tuning."""
    fine_tune_rate: float = Field(1.5e-3, gt=0)
    """The learning rate of fine-tuning."""
    margin_weight: float = Field(4.0, ge=0)
    """Of the stability margin, as a second target."""
    contrastive_weight: float = Field(0.0, ge=0, le=1)
    """Of the supervised contrastive loss."""
    temperature: float = Field(0.1, gt=0)
    """Of that loss."""

    def design(self, pmus: int) -> ScaleFreeDesign:
        return ScaleFreeDesign(width=self.width)

    def source_study(self, grid: Grid, seed: int) -> Study:
        return Study(source_variants(grid, self.variants, seed))

    def initial_network(self, pmus: int, examples: Examples, seed: int) -> NeuralNetwork:
        """A network that can `encode` this grid's inputs, and has learnt nothing of stability."""
        return fresh_network(self.design(pmus).build, seed)

    def from_scratch(self, initial: NeuralNetwork, examples: Examples, seed: int) -> NeuralNetwork:
        """Most cases are plain after one pass, so in a large set the later passes leave most of those out."""
        network, examples = deepcopy(initial), examples.trainable()
        if len(examples) > LARGE_SET:
            train(network, examples.arrays(), self.loss, Schedule(epochs=1, learning_rate=self.learning_rate), seed)
            sureness = network.logits(examples.rows) * np.where(examples.unstable, 1, -1)
            hard = sureness < np.quantile(sureness, HARD_SHARE)
            examples = examples[hard | (np.random.default_rng(seed).random(len(examples)) < PLAIN_SHARE)]
        schedule = Schedule(
            epochs=self.epochs, min_steps=300, batch_size=128, learning_rate=self.learning_rate, weight_decay=0.05
        )
        train(network, examples.arrays(), self.loss, schedule, seed)
        return network

    def fine_tuned(self, initial: NeuralNetwork, source: NeuralNetwork, examples: Examples, seed: int) -> NeuralNetwork:
        """Without the margin, whose level differs from grid to grid, and which few labels cannot teach anew."""
        network = deepcopy(source)
        schedule = Schedule(epochs=3, min_steps=self.fine_tune_steps, batch_size=128, learning_rate=self.fine_tune_rate)
        train(network, examples.arrays(), self.loss.model_copy(update={"margin_weight": 0}), schedule, seed)
        return network

    def series(self, features: Floats) -> Floats:
        """[case, channel, sample]: what DBA averages. Voltage, angle and frequency at the most disturbed PMU."""
        return features[:, : 3 * BINS].reshape(len(features), 3, BINS)

    @property
    def loss(self) -> StabilityLoss:
        return StabilityLoss(**self.model_dump(include={"margin_weight", "contrastive_weight", "temperature"}))


class PaperMethod(Settings):
    """An LSTM autoencoder for each grid, and an FCNN that moves between them. Labels are drawn at random."""

    name: ClassVar[str] = "paper"

    bank_scale: float = Field(1.0, gt=0, le=1000)
    """Cases for each source grid, as a multiple of the paper's."""
    stride: int = Field(1, ge=1, le=12)
    """Read every frame (1), or one in this many."""
    narrowing: int = Field(1, ge=1, le=12)
    """Divide every layer's width by this. Only 1 is the paper's network."""
    autoencoder_cases: int = Field(1000, ge=1)
    """The most cases that an autoencoder learns from."""
    autoencoder_epochs: int = Field(50, ge=1)
    """Passes over them."""
    epochs: int = Field(30, ge=1)
    """Passes of the FCNN over a source's cases."""
    fine_tune_epochs: int = Field(100, ge=1)
    """Passes of the FCNN over the target's labels."""
    batch_size: int = Field(128, ge=2)
    """Of both networks."""
    learning_rate: float = Field(1e-3, gt=0)
    """Of both networks, at its peak."""

    def design(self, pmus: int) -> PaperDesign:
        full, by = PaperDesign(), self.narrowing
        widths = {"outer_width": full.outer_width // by, "code_width": full.code_width // by}
        return PaperDesign(pmus=pmus, stride=self.stride, filters=[count // by for count in full.filters], **widths)

    def source_study(self, grid: Grid, seed: int) -> Study:
        return Study([grid])

    def initial_network(self, pmus: int, examples: Examples, seed: int) -> NeuralNetwork:
        network = fresh_network(self.design(pmus).build, seed)
        trajectories = sample(examples.trainable().rows, self.autoencoder_cases)
        schedule = self._schedule(self.autoencoder_epochs)
        train(network.autoencoder, [trajectories], reconstruction_error, schedule, seed)
        return network

    def from_scratch(self, initial: NeuralNetwork, examples: Examples, seed: int) -> NeuralNetwork:
        """A small set gets as many steps as fine-tuning on the paper's 300 labels does."""
        network = deepcopy(initial)
        schedule = self._schedule(self.epochs, self.fine_tune_epochs * -(-min(len(examples), 300) // self.batch_size))
        train(network.get_submodule("classifier"), examples.arrays(), StabilityLoss(margin_weight=0), schedule, seed)
        return network

    def fine_tuned(self, initial: NeuralNetwork, source: NeuralNetwork, examples: Examples, seed: int) -> NeuralNetwork:
        return self.fine_tuning(initial, source, examples, seed)[0]

    def fine_tuning(
        self, initial: NeuralNetwork, source: NeuralNetwork, examples: Examples, seed: int
    ) -> tuple[NeuralNetwork, list[float]]:
        """The source's classifier behind this grid's autoencoder, and its loss in each epoch."""
        network = deepcopy(initial)
        network.classifier = classifier = deepcopy(source.get_submodule("classifier"))
        schedule = self._schedule(self.fine_tune_epochs)
        return network, train(classifier, examples.arrays(), StabilityLoss(margin_weight=0), schedule, seed)

    def series(self, features: Floats) -> Floats:
        return features.reshape(len(features), 3, -1)

    def _schedule(self, epochs: int, min_steps: int = 1) -> Schedule:
        shared = self.model_dump(include={"batch_size", "learning_rate"})
        return Schedule(epochs=epochs, min_steps=min_steps, weight_decay=0, **shared)


Method = DefaultMethod | PaperMethod
METHODS: dict[str, type[Method]] = {method.name: method for method in (DefaultMethod, PaperMethod)}
