"""Retuning a pre-fault network, whose default head is refitted and not trained by gradients."""

from copy import deepcopy
from typing import Any

from dsa.analysis.points import MARGIN
from dsa.arrays import Floats, Ints
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.retuning import Retuner
from dsa.learn.prefault.networks import PrefaultDesign, PrefaultNetwork
from dsa.learn.prefault.refit import Components, refit


class PrefaultRetuner(Retuner):
    start: PrefaultNetwork

    def __init__(self, network: PrefaultNetwork, unlabelled: Floats, *rest: Any) -> None:
        super().__init__(network, unlabelled, *rest)
        self.start.caution.zero_()
        refits = network.watched and self.settings.tuned_layers is None
        self._components = Components.of(self.start, unlabelled) if refits else None

    def first_queries(self, encoded: Floats, at_random: int = 0) -> Ints:
        """A refit draws half at random: the old model may be sure, and wrong."""
        return super().first_queries(encoded, self.settings.first_batch // 2 if self._components else at_random)

    def retuned(
        self, design: PrefaultDesign, labelled: Examples, borrowed: Examples | None
    ) -> tuple[PrefaultDesign, PrefaultNetwork]:
        network = deepcopy(self.start)
        if network.watched:
            network.watched = _with_new_failures(network.watched, labelled)
            design = design.model_copy(update={"watched": network.watched})
        if not self._components:
            self._fine_tune(network, labelled, borrowed)
        elif examples := joined([labelled.trainable(), *([borrowed] if borrowed else [])]):
            refit(network, self._components, examples.encoded(network.encode))
            design = design.model_copy(update={"soft_minimum": network.head.soft})
        return design, network


def _with_new_failures(watched: list[str], labelled: Examples) -> list[str]:
    """Contingencies that have begun to fail take the places of those that are now the mildest, or are gone."""
    worst = MARGIN + labelled.cases.name[labelled.cases.margin < 0].value_counts().index
    new = [name for name in worst if name not in watched]
    least = labelled.cases.reindex(columns=watched).min().fillna(1).sort_values(ascending=False, kind="stable")
    successor = dict(zip(least.index[least > 0], new, strict=False))
    return [successor.get(name, name) for name in watched]
