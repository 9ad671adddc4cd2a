"""Faults as examples. Simulated, recorded and live windows all become a network's inputs through `observe`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dsa.analysis.margin import margin
from dsa.arrays import Floats, Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe
from dsa.learn.core.examples import CHECKS, DIP_S, DIPS, Examples, Inputs, Observation
from dsa.learn.postfault.features import angle_spreads_deg
from dsa.learn.postfault.modes import WholeGridInputs, look_at
from dsa.learn.postfault.sites import scenarios
from dsa.pmu.checks import Checks, Quality
from dsa.pmu.defects import Defects
from dsa.pmu.onset import LATE_SAMPLES
from dsa.pmu.window import SAMPLES, WINDOW_S, seconds_in
from dsa.sim.results import Status

KEPT = ["case_id", "name", "operating_point", "status", "duration_s", "max_angle_deg", "separation_s"]
SPREADS = ["angle_spread_deg", "angle_change_spread_deg"]  # for the threshold baselines
NO_PLANT = 0


def recording(recipe: Recipe, looks: Sequence[int], late: int = LATE_SAMPLES) -> Recipe:
    """With the window that a model of these looks needs."""
    window_s = min(seconds_in(looks[-1] + late), recipe.settings.longest_s)
    return replace(recipe, settings=recipe.settings.model_copy(update={"window_s": window_s}))


def observe(inputs: Inputs, windows: Floats, quality: Sequence[Quality]) -> Observation:
    """Of [case, channel, sample, PMU]. Only a network that does not know its PMUs needs their dips."""
    if isinstance(inputs, WholeGridInputs):
        looks = look_at(windows, inputs.looks)
        return Observation(inputs.of(looks), None, Checks.of(windows, looks, quality, inputs.misfit_deg(looks[0])))
    looks = look_at(windows, [SAMPLES])
    return Observation(inputs(windows), looks[0].dips, Checks.of(windows, looks, quality))


def from_shard(inputs: Inputs, shard: Shard, defects: Defects = Defects()) -> Examples:
    looks, rows = inputs.looks if isinstance(inputs, WholeGridInputs) else (SAMPLES,), shard.rows
    windows, reached, seen = defects.triggered(shard.window[:, :, : looks[-1] + LATE_SAMPLES], looks[0])
    features, dips, checks = observe(inputs, windows, [Quality.of_defects(defects, samples) for samples in reached])
    cases = rows.reindex(columns=KEPT)
    cases[SPREADS] = angle_spreads_deg(shard.window[:, :, : looks[-1]])
    stable = cases.status == Status.STABLE
    cases["margin"] = margin(cases.max_angle_deg, cases.separation_s, stable, limit_deg=360.0, quick_s=WINDOW_S)
    cases = cases.assign(**scenarios(rows), plant=leading_plants(rows), seen=seen)
    cases[CHECKS] = checks and checks.packed()
    if dips and (defects.missing_pmus or np.isnan(dips.pu).any()):
        cases[DIPS], cases[DIP_S] = list(dips.pu), dips.seconds
    return Examples(cases, features)


def leading_plants(rows: pd.DataFrame) -> Ints:
    """The bus of the machine that went farthest, of each case that separated."""
    names = rows.reindex(columns=["critical_machines"]).critical_machines.astype("string").fillna("")
    return np.array([int(name.partition(":")[0] or NO_PLANT) for name in names], int)
