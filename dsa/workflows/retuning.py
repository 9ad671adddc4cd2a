"""The steps of active transfer, for either task: borrow similar samples, freeze shallow layers, and fine-tune."""

from copy import deepcopy
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.neighbors import NearestNeighbors
from torch import nn

from dsa.analysis.points import MARGIN
from dsa.arrays import Floats, Ints
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.networks import Network, judge
from dsa.learn.core.queries import STRATEGIES, Strategy
from dsa.learn.core.spool import sample
from dsa.learn.core.supervised import BATCH_SIZE, standardised, training_arrays
from dsa.learn.core.training import Schedule, train
from dsa.learn.model import Card, Model
from dsa.learn.prefault.networks import PrefaultNetwork
from dsa.learn.prefault.refit import Components, refit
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

    def settled(self) -> Self:
        paper: dict[str, Any] = {"tuned_layers": 1} if self.method == "paper" else {}
        return type(self)(**paper | self.model_dump(exclude_unset=True))


class Retuner:
    """Makes a model of the new conditions from the old one and some labels. It takes examples that are not encoded."""

    def __init__(
        self, old: Model, card: Card, source: Examples | None, unlabelled: Floats, plan: Retuning, seed: int
    ) -> None:
        """`card` describes the new conditions. `source` holds old samples whose labels are still true under them."""
        self.start, self.plan, self.seed = Model(card, network := deepcopy(old.network)), plan, seed
        self._components = None
        if isinstance(network, PrefaultNetwork):
            network.caution.zero_()
            if network.watched and plan.tuned_layers is None:
                self._components = Components.of(network, unlabelled)
        self._instances = source and similar(source, unlabelled, plan.instance_share, plan.method == "default")

    def first_queries(self, encoded: Floats) -> Ints:
        """Positions among the candidates. A refit draws half at random: the old model may be sure, and wrong."""
        count, rng = min(self.plan.batch, self.plan.budget), np.random.default_rng(self.seed)
        chosen = count - count // 2 if self._components else count
        first = STRATEGIES[self.plan.strategy](judge(self.start.network, encoded), chosen, rng)
        return np.r_[first, rng.permutation(np.delete(np.arange(len(encoded)), first))[: count - chosen]]

    def __call__(self, labelled: Examples) -> Model:
        network, card, instances = deepcopy(self.start.network), self.start.card, self._instances
        parts = [labelled.trainable()]
        if instances:  # a gradient step should meet as many new labels as borrowed ones
            parts = parts * (1 if self._components else max(1, len(instances) // len(labelled))) + [instances]
        examples = joined(parts).encoded(network.encode)
        changes: dict[str, Any] = {}
        if isinstance(network, PrefaultNetwork) and network.watched:
            changes["watched"] = network.watched = _with_new_failures(network.watched, labelled)
        if examples and self._components and isinstance(network, PrefaultNetwork):
            refit(network, self._components, examples)
            changes["soft_minimum"] = network.head.soft
        elif examples:
            self._fine_tune(network, examples)
        provenance = card.provenance | {"labels": len(labelled), "instances": len(instances or ())}
        design = card.design.model_copy(update=changes)
        return Model(card.model_copy(update={"design": design, "provenance": provenance}), network)

    def _fine_tune(self, network: Network, examples: Examples) -> None:
        layers = [module for module in network.modules() if isinstance(module, nn.Linear | nn.Conv1d | nn.LSTM)]
        for layer in layers[: -(self.plan.tuned_layers or TUNED_LAYERS)]:
            layer.requires_grad_(False)
        rate = self.plan.learning_rate or (1e-2 if self.plan.tuned_layers == 1 else 1e-3)
        schedule = Schedule(epochs=EPOCHS, min_steps=self.plan.steps, batch_size=BATCH_SIZE // 2, learning_rate=rate)
        train(network, training_arrays(network, examples), _loss_of(self.start), schedule, self.seed)
        network.requires_grad_()


def similar(source: Examples, target: Floats, share: float, among_them: bool) -> Examples:
    """Equation 10: the source samples nearest to any target sample, by standardised Euclidean distance.

    With `among_them`, only those that are as near to one as the target samples are to each other.
    """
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


def _with_new_failures(watched: list[str], labelled: Examples) -> list[str]:
    """Contingencies that have begun to fail take the places of those that are now the mildest, or are gone."""
    worst = MARGIN + labelled.cases.name[labelled.cases.margin < 0].value_counts().index
    new = [name for name in worst if name not in watched]
    least = labelled.cases.reindex(columns=watched).min().fillna(1).sort_values(ascending=False, kind="stable")
    successor = dict(zip(least.index[least > 0], new, strict=False))
    return [successor.get(name, name) for name in watched]


def _loss_of(model: Model) -> StabilityLoss:
    """Cross-entropy and the model's own contrastive term. Queries lie along the boundary, and need no weights."""
    made = model.card.provenance
    settings = made.get("training") or made.get("learning", {})
    contrast = {name: settings[name] for name in ("contrastive_weight", "temperature") if name in settings}
    return StabilityLoss(margin_weight=0, **contrast)
