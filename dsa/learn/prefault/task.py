"""The pre-fault task."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dsa.analysis.criteria import ANGLES_ALONE, Criteria
from dsa.analysis.points import MARGIN, SecurityRecipe, swept
from dsa.arrays import Ints
from dsa.data.dataset import Dataset
from dsa.data.simulate import OnProgress, Pool, Recipe
from dsa.errors import InputError
from dsa.grids.steady import of_kinds
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, Inputs, Reader
from dsa.learn.core.spool import sample
from dsa.learn.core.supervised import Training
from dsa.learn.core.task import Task, criteria_in, require_list
from dsa.learn.prefault.examples import from_shard
from dsa.learn.prefault.networks import PrefaultDesign, conditions
from dsa.learn.prefault.retuning import PrefaultRetuner
from dsa.pmu.defects import Defects

QUERY_BATCH = 2  # points sent to one actor, so that a round of queries keeps several busy
MARGINS_DEFAULTS = {"features": "IV", "min_steps": 2000, "contrastive_weight": 0.0, "balance": 0.0}
TELLING = 3  # inputs that a report names for each margin


class PreFault(Task):
    name, cases = "pre-fault", "operating points"
    unlabelled_stage = "Solving unlabelled power flows"
    retuner = PrefaultRetuner

    def reader(self, inputs: Inputs, defects: Defects) -> Reader:
        if not defects.ideal:
            raise InputError("a pre-fault model reads operating points, which have no PMU windows to give defects")
        return partial(from_shard, inputs)

    def settled(self, training: Training) -> Training:
        if training.network == "margins":
            return training.with_defaults(**MARGINS_DEFAULTS)
        training = training.with_defaults()
        if training.network == "slack":
            return training
        return training.model_copy(update={"margin_weight": 0.0})  # the others estimate no margins

    def attempts(self, training: Training, dataset: Dataset) -> list[Training]:
        """Where angles alone decide, `slack` needs the fewest insecure points. It knows no other margin."""
        if training.method == "paper" or training.network:
            return [self.settled(training)]
        networks = ["slack", "margins"] if criteria_in(dataset.manifest["settings"]) == ANGLES_ALONE else ["margins"]
        return [self.settled(training.with_defaults(network=network)) for network in networks]

    def require_learnable(self, examples: Examples, what: str) -> None:
        failed = examples.cases.filter(like=MARGIN).T < 0
        counts = failed.groupby(lambda column: column.partition(":")[2]).any().sum(axis=1)
        if examples.unstable.all() and counts.any():
            raise InputError(
                f"{what} hold one class only: none is secure, and {counts.max():,} of the {len(examples):,} fail by "
                f"{counts.idxmax()}. A model needs both, so take that off the list, or raise the limit that it breaks."
            )
        super().require_learnable(examples, what)

    def network_name(self, training: Training) -> str:
        return f"The {training.network} network"

    def raw_inputs(self, dataset: Dataset) -> Inputs:
        columns = _features(dataset)
        return lambda table: table[columns].to_numpy(np.float32)

    def design(self, dataset: Dataset, raw: Examples, training: Training) -> PrefaultDesign:
        some = raw[sample(np.arange(len(raw)))]
        table = pd.concat([some.cases, pd.DataFrame(some.features, columns=_features(dataset))], axis=1)
        shape = {"architecture": training.network, "width": training.width}
        return PrefaultDesign.for_points(table, training.features, dataset.manifest["settings"], **shape)

    def from_raw(self, dataset: Dataset, raw: Examples, design: PrefaultDesign) -> Examples:
        columns = _features(dataset)
        return raw.encoded(lambda values: design.inputs(pd.DataFrame(values, columns=columns)))

    def recipe(self, design: PrefaultDesign, coverage: Coverage, wanted: Recipe) -> SecurityRecipe:
        require_list(design.listed, wanted)
        recipe = SecurityRecipe(swept(wanted.study), wanted.seed, wanted.settings, design.criteria)
        design.inputs(recipe.features(np.arange(len(recipe.study.grids))))  # refuses another grid
        return recipe

    def queries(self, recipe: Any) -> Recipe:
        return replace(recipe, most_points=QUERY_BATCH)

    def ids_per_point(self, recipe: Recipe) -> int:
        return 1

    def unlabelled(
        self, design: PrefaultDesign, store: ExampleStore, pool: Pool, ids: Ints, on_progress: OnProgress
    ) -> tuple[PrefaultDesign, Examples]:
        assert isinstance(store.recipe, SecurityRecipe)
        table = store.recipe.features(ids)
        design = design.model_copy(update=conditions(table, store.recipe.extra_settings))
        return design, Examples(pd.DataFrame({"case_id": ids, "simulations": 0}), design.inputs(table))

    def deciders(self, design: PrefaultDesign) -> list[tuple[str, int, list[str]]]:
        failed = sorted((margin for margin in design.margins if margin.failures), key=lambda margin: -margin.failures)
        return [(str(margin), margin.failures, margin.telling(TELLING)) for margin in failed]

    def criteria(self, design: PrefaultDesign) -> Criteria:
        return design.criteria


def _features(dataset: Dataset) -> list[str]:
    return of_kinds(dataset.shard_rows(dataset.shard_names[0]).columns)
