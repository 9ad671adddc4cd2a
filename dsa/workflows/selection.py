"""Choosing a source: shortlist by dissimilarity, then cross-validate on the target's labels."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from dsa.arrays import Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.scores import log_losses
from dsa.learn.postfault.methods import Method
from dsa.learn.postfault.similarity import dissimilarity
from dsa.workflows.bank import POOLED, Source, method_profiles

LEAST_GAIN = 0.02  # in log loss


class Ranked(TypedDict):
    name: str
    distance: float | None  # equation 6; None if the grids have no class in common
    loss: float | None  # the cross-validated log loss of those on the shortlist
    chosen: bool


def rank_sources(
    sources: Sequence[Source],
    method: Method,
    initial: NeuralNetwork,
    labelled: Examples,
    shortlist: int,
    folds: int,
    seed: int,
) -> list[Ranked]:
    """Nearest first. A pooled source is chosen unless another is clearly better. `labelled` is already encoded."""
    labelled = labelled.trainable()
    profiles = method_profiles(method, labelled)
    distances = {source.name: dissimilarity(source.profiles, profiles) for source in sources}
    nearest = sorted(sources, key=lambda source: distances[source.name])
    listed = [s for s in nearest if s.name == POOLED] + [s for s in nearest if s.name != POOLED][:shortlist]
    folds = min(folds, labelled.cases.operating_point.nunique())
    losses: dict[str, Floats] = {}
    if len(listed) > 1 and folds > 1:
        losses = {s.name: _held_out_losses(method, initial, s.model().network, labelled, folds, seed) for s in listed}
    chosen = min(losses, key=lambda name: losses[name].mean(), default=listed[0].name)
    if POOLED in losses and not _clearly_lower(losses[chosen], losses[POOLED]):
        chosen = POOLED
    return [
        Ranked(
            name=name,
            distance=distances[name] if np.isfinite(distances[name]) else None,
            loss=float(losses[name].mean()) if name in losses else None,
            chosen=name == chosen,
        )
        for name in (source.name for source in nearest)
    ]


def _held_out_losses(
    method: Method, initial: NeuralNetwork, source: NeuralNetwork, labelled: Examples, folds: int, seed: int
) -> Floats:
    fold, logits = labelled.folds(folds, seed), np.empty(len(labelled))
    for k in range(folds):
        network = method.fine_tuned(initial, source, labelled[fold != k], seed)
        logits[fold == k] = network.logits(labelled.rows[fold == k])
    return log_losses(labelled.unstable, logits)


def _clearly_lower(losses: Floats, others: Floats) -> bool:
    """By two standard errors, and by enough to matter. A few labels can favour any source by luck."""
    gain = others - losses
    return bool(gain.mean() > max(2 * gain.std() / np.sqrt(len(gain)), LEAST_GAIN))
