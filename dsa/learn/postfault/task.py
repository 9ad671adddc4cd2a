"""The post-fault task."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints
from dsa.data.dataset import Dataset
from dsa.data.simulate import OnProgress, Pool, Recipe, WindowRecipe
from dsa.errors import InputError
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, Inputs, Observation, Reader
from dsa.learn.core.scores import Forewarning, Score, best_threshold, percent, score
from dsa.learn.core.supervised import Training
from dsa.learn.core.task import Task, require_list
from dsa.learn.postfault.examples import SPREADS, from_shard, observe, recording
from dsa.learn.postfault.methods import DefaultMethod
from dsa.learn.postfault.networks import ScaleFreeDesign
from dsa.learn.postfault.whole_grid import WholeGridDesign
from dsa.pmu.checks import Quality
from dsa.pmu.defects import Defects
from dsa.pmu.window import SAMPLES, WINDOW_S

FAST_CLEARING_S = 0.15


class PostFault(Task):
    name, cases = "post-fault", "faults"
    unlabelled_stage = "Simulating unlabelled windows"
    unused_settings = frozenset({"features", "network", "false_alarms"})
    bank_settings = frozenset(DefaultMethod.model_fields)

    def reader(self, inputs: Inputs, defects: Defects) -> Reader:
        return partial(from_shard, inputs, defects=defects)

    def observe(self, inputs: Inputs, measured: Floats, quality: Quality | None) -> Observation:
        return observe(inputs, measured, [quality or Quality.of_window(window) for window in measured])

    def settled(self, training: Training) -> Training:
        if unused := self.unused_settings & training.model_fields_set:
            raise InputError(f'"{min(unused)}" is for datasets of operating points, and this one holds faults')
        return training.with_defaults(epochs=30, balance=0.0)

    def raw_inputs(self, dataset: Dataset) -> Inputs:
        return ScaleFreeDesign().inputs

    def design(self, dataset: Dataset, raw: Examples, training: Training) -> ScaleFreeDesign:
        return ScaleFreeDesign(width=training.width)

    def recipe(self, design: Any, coverage: Coverage, wanted: Recipe) -> Recipe:
        """With the model's PMUs, unless the study names its own and the model can read any."""
        require_list(coverage.contingencies, wanted)
        if isinstance(design, WholeGridDesign):
            if wanted.study.pmus is not None and set(wanted.study.measured_numbers.tolist()) != set(coverage.pmu_buses):
                raise InputError("this model knows its PMUs by their places: `dsa transfer` makes one for others")
            wanted = replace(wanted, study=replace(wanted.study, pmus=None))
        wanted = recording(wanted, _looks_of(design))
        study, numbers = wanted.study, wanted.study.grids[0].buses.number
        if study.pmus is not None or not coverage.pmu_buses:
            return wanted
        if lacking := set(coverage.pmu_buses) - set(numbers.tolist()):
            raise InputError(f"the model measures bus {min(lacking)}, which {study.grids[0].name} lacks: give the pmus")
        return replace(wanted, study=replace(study, pmus=pd.Index(numbers).get_indexer(coverage.pmu_buses)))

    def unlabelled(
        self, design: Any, store: ExampleStore, pool: Pool, ids: Ints, on_progress: OnProgress
    ) -> tuple[Any, Examples]:
        windows = replace(store, recipe=WindowRecipe.of(recording(store.recipe, _looks_of(design), 0))).gather(
            pool, ids, on_progress
        )
        return design, Examples(windows.cases[["case_id", "site"]], windows.features)

    def measurements(self, defects: Defects) -> str:
        return f", with {defects}" if defects.ideal else f", with PMUs at {defects}"

    def baselines(self, test: Examples) -> dict[str, Score]:
        angle, change = (best_threshold(test.unstable, test.cases[spread].to_numpy()) for spread in SPREADS)
        return {"angle_threshold": angle, "angle_change_threshold": change}

    def hard_cases(self, test: Examples, alarm_s: Floats) -> dict[str, Score | Forewarning]:
        fast = (test.cases.duration_s <= FAST_CLEARING_S).to_numpy()
        separation_s, alarm = test.cases.separation_s.to_numpy(float), np.isfinite(alarm_s)
        ahead = test.unstable & (separation_s > WINDOW_S)
        gained_s = (separation_s - alarm_s)[ahead & alarm]
        return {
            "cleared_fast": score(test.unstable[fast], alarm[fast]),
            "not_yet_separated": Forewarning(
                cases=ahead.sum(),
                unstable_recall=percent(alarm[ahead]),
                median_warning_s=np.median(gained_s) if len(gained_s) else None,
            ),
        }


def _looks_of(design: Any) -> tuple[int, ...]:
    return design.looks if isinstance(design, WholeGridDesign) else (SAMPLES,)
