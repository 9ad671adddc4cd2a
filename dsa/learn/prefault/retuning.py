"""Retuning a pre-fault network, whose `slack` head is refitted and not trained by gradients."""

from copy import deepcopy
from typing import Any

from dsa.analysis.points import MARGIN
from dsa.arrays import Floats, Ints
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.retuning import Retuner
from dsa.learn.core.supervised import BATCH_SIZE
from dsa.learn.core.training import Schedule, train
from dsa.learn.prefault.margins import MarginNetwork
from dsa.learn.prefault.networks import PrefaultDesign, PrefaultNetwork
from dsa.learn.prefault.refit import Components, refit

MARGINS_RATE = 3e-3


class PrefaultRetuner(Retuner):
    start: PrefaultNetwork | MarginNetwork

    def __init__(self, network: PrefaultNetwork | MarginNetwork, unlabelled: Floats, *rest: Any) -> None:
        super().__init__(network, unlabelled, *rest)
        self.start.caution.zero_()
        self._components = None
        if isinstance(network, PrefaultNetwork) and network.watched and self.settings.tuned_layers is None:
            self._components = Components.of(network, unlabelled)

    def first_queries(self, encoded: Floats, at_random: int = 0) -> Ints:
        """A network that learns from margins draws half at random: the old model may be sure, and wrong."""
        by_margins = self._components or isinstance(self.start, MarginNetwork)
        return super().first_queries(encoded, self.settings.first_batch // 2 if by_margins else at_random)

    def retuned(
        self, design: PrefaultDesign, labelled: Examples, borrowed: Examples | None
    ) -> tuple[PrefaultDesign, PrefaultNetwork | MarginNetwork]:
        network = deepcopy(self.start)
        if isinstance(network, MarginNetwork):
            self._tune_margins(network, joined([labelled.trainable(), *([borrowed] if borrowed else [])]))
            return design, network
        if network.watched:
            network.watched = _with_new_failures(network.watched, labelled)
            design = design.model_copy(update={"watched": network.watched})
        if not self._components:
            self._fine_tune(network, labelled, borrowed)
        elif examples := joined([labelled.trainable(), *([borrowed] if borrowed else [])]):
            refit(network, self._components, examples.encoded(network.encode))
            design = design.model_copy(update={"soft_minimum": network.head.soft})
        return design, network

    def _tune_margins(self, network: MarginNetwork, examples: Examples) -> None:
        """Its estimators are so small that every layer is tuned."""
        if examples:
            rate = self.settings.learning_rate or MARGINS_RATE
            schedule = Schedule(min_steps=self.settings.steps, batch_size=BATCH_SIZE, learning_rate=rate)
            arrays = network.training_arrays(examples.encoded(network.encode))
            train(network, arrays, network.loss_of_change(len(examples)), schedule, self._seed)


def _with_new_failures(watched: list[str], labelled: Examples) -> list[str]:
    """Contingencies that have begun to fail take the places of those that are now the mildest, or are gone."""
    worst = MARGIN + labelled.cases.name[labelled.cases.margin < 0].value_counts().index
    new = [name for name in worst if name not in watched]
    least = labelled.cases.reindex(columns=watched).min().fillna(1).sort_values(ascending=False, kind="stable")
    successor = dict(zip(least.index[least > 0], new, strict=False))
    return [successor.get(name, name) for name in watched]
