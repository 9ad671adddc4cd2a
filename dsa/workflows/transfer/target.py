"""The grid that a transfer makes a model of: how many of its cases are used, and how a model learns from them."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from pydantic import Field

from dsa.arrays import Floats
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.queries import Strategy
from dsa.learn.core.scores import log_losses
from dsa.learn.model import Model
from dsa.learn.postfault.methods import Method
from dsa.learn.postfault.similarity import dissimilarity
from dsa.settings import Settings
from dsa.workflows.bank import POOLED, Bank, Source, method_profiles
from dsa.workflows.whole_grid.growing import CPU_MINUTES

LEAST_GAIN = 0.02  # in log loss
PAPER_LABELS = 300


class Ranked(TypedDict):
    name: str
    distance: float | None  # equation 6; None if the grids have no class in common
    loss: float | None  # the cross-validated log loss of those on the shortlist
    chosen: bool


class TransferSettings(Settings):
    budget: int | None = Field(None, ge=0, le=1_000_000)
    """The most target cases to label; a labeller gives 300 by default. With 0 and no labeller, the pooled source model
    is calibrated and tested as it is."""
    cpu_minutes: float = Field(CPU_MINUTES, gt=0, le=100_000)
    """With no budget, labelling goes on until the model stops improving, or the job would cost more than this."""
    test_cases: int = Field(3000, ge=2, le=1_000_000)
    """Cases to test on, at operating points of their own."""
    checks: int | None = Field(None, ge=0, le=1_000_000)
    """Random runs of a labeller, which test the model and give its bound there. By default, as many as that needs."""
    candidates: int = Field(6000, ge=2, le=1_000_000)
    """Unlabelled half-second runs from which a budget under 2000 is chosen. At least the budget is used."""
    first_batch: int = Field(20, ge=2)
    """Labels of such a budget that are drawn at random, by which the source is chosen."""
    batch: int = Field(20, ge=1)
    """Labels asked for in each later round."""
    strategy: Strategy = "uncertainty"
    """How they are picked."""
    shortlist: int = Field(2, ge=1)
    """The nearest sources that are cross-validated, beside the pooled one."""
    folds: int = Field(3, ge=2)
    """Of that cross-validation."""

    @property
    def labels(self) -> int:
        """For a method that cannot tell when it has enough."""
        return PAPER_LABELS if self.budget is None else self.budget

    @property
    def pool_size(self) -> int:
        """The cases that the labels come from."""
        return max(self.candidates, self.labels)


@dataclass(frozen=True, eq=False)
class Learner:
    """Makes the target's models. `initial` is the method's `initial_network`, and examples are encoded by it."""

    bank: Bank
    method: Method
    settings: TransferSettings
    card: Card  # what every model of the target has in common
    seed: int

    def initial_network(self, examples: Examples) -> NeuralNetwork:
        return self.method.initial_network(len(self.card.coverage.pmu_buses), examples, self.seed)

    def rank_sources(self, initial: NeuralNetwork, labelled: Examples) -> list[Ranked]:
        """Nearest first. A shortlist is cross-validated, and the pool is chosen unless another is clearly better."""
        labelled = labelled.trainable()
        profiles = method_profiles(self.method, labelled)
        distances = {source.name: dissimilarity(source.profiles, profiles) for source in self.bank.sources}
        nearest = sorted(distances, key=distances.__getitem__)
        listed = [POOLED] if POOLED in nearest else []
        listed += [name for name in nearest if name != POOLED][: self.settings.shortlist]
        folds = min(self.settings.folds, labelled.cases.operating_point.nunique())
        losses: dict[str, Floats] = {}
        if len(listed) > 1 and folds > 1:
            losses = {name: self._held_out_losses(initial, name, labelled, folds) for name in listed}
        chosen = min(losses, key=lambda name: losses[name].mean(), default=listed[0])
        if POOLED in losses and not _clearly_lower(losses[chosen], losses[POOLED]):
            chosen = POOLED
        return [
            Ranked(
                name=name,
                distance=distances[name] if np.isfinite(distances[name]) else None,
                loss=float(losses[name].mean()) if name in losses else None,
                chosen=name == chosen,
            )
            for name in nearest
        ]

    def _held_out_losses(self, initial: NeuralNetwork, source: str, labelled: Examples, folds: int) -> Floats:
        fold, logits = labelled.folds(folds, self.seed), np.empty(len(labelled))
        for k in range(folds):
            model = self.fine_tuned(initial, self.bank.source(source), labelled[fold != k])
            logits[fold == k] = model.logits(labelled.rows[fold == k])
        return log_losses(labelled.unstable, logits)

    def chosen(self, ranking: list[Ranked]) -> Source:
        return self.bank.source(next(ranked["name"] for ranked in ranking if ranked["chosen"]))

    def fine_tuned(self, initial: NeuralNetwork, source: Source, labelled: Examples) -> Model:
        start = source.model()
        network = self.method.fine_tuned(initial, start.network, labelled, self.seed)
        return self.model(network, labelled, source=source.name, source_digest=start.digest)

    def from_scratch(self, initial: NeuralNetwork, labelled: Examples) -> Model:
        return self.model(self.method.from_scratch(initial, labelled, self.seed), labelled)

    def model(self, network: NeuralNetwork, labelled: Examples, **origin: str) -> Model:
        return Model(self.card.taught_by(labelled, **origin), network)


def _clearly_lower(losses: Floats, others: Floats) -> bool:
    """By two standard errors, and by enough to matter. A few labels can favour any source by luck."""
    gain = others - losses
    return bool(gain.mean() > max(2 * gain.std() / np.sqrt(len(gain)), LEAST_GAIN))
