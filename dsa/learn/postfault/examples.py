"""Faults as examples. Simulated, recorded and live windows all become a network's inputs through `observe`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dsa.analysis.margin import margin
from dsa.arrays import Floats, Ints
from dsa.data.shard import Shard
from dsa.learn.core.examples import CHECKS, DIP_S, DIPS, Examples, Inputs, Observation
from dsa.learn.postfault.features import angle_spreads_deg
from dsa.learn.postfault.modes import WholeGridInputs, look_at
from dsa.learn.postfault.sites import scenarios
from dsa.pmu.checks import Checks, Quality
from dsa.pmu.defects import Defects
from dsa.pmu.window import SAMPLES, WINDOW_S
from dsa.sim.results import Status

KEPT = ["case_id", "name", "operating_point", "status", "duration_s", "max_angle_deg", "separation_s"]
SPREADS = ["angle_spread_deg", "angle_change_spread_deg"]  # for the threshold baselines
NO_PLANT = 0


def observe(inputs: Inputs, windows: Floats, quality: Sequence[Quality]) -> Observation:
    """Of [case, channel, sample, PMU]. Only a network that does not know its PMUs needs their dips."""
    if isinstance(inputs, WholeGridInputs):
        looks = look_at(windows, inputs.looks)
        return Observation(inputs.of(looks), None, Checks.of(windows, looks, quality))
    looks = look_at(windows, [SAMPLES])
    return Observation(inputs(windows), looks[0].dips, Checks.of(windows, looks, quality))


def from_shard(inputs: Inputs, shard: Shard, defects: Defects = Defects()) -> Examples:
    needed = max(inputs.looks) if isinstance(inputs, WholeGridInputs) else SAMPLES
    windows, rows = shard.window[:, :, :needed], shard.rows
    features, dips, checks = observe(inputs, defects.windows(windows), [Quality.of_defects(defects)] * len(rows))
    cases = rows.reindex(columns=KEPT)
    cases[SPREADS] = angle_spreads_deg(windows)
    stable = cases.status == Status.STABLE
    cases["margin"] = margin(cases.max_angle_deg, cases.separation_s, stable, limit_deg=360.0, quick_s=WINDOW_S)
    cases = cases.assign(**scenarios(rows), plant=leading_plants(rows))
    cases[CHECKS] = checks and checks.packed()
    if dips and (defects.missing_pmus or np.isnan(dips.pu).any()):
        cases[DIPS], cases[DIP_S] = list(dips.pu), dips.seconds
    return Examples(cases, features)


def leading_plants(rows: pd.DataFrame) -> Ints:
    """The bus of the machine that went farthest, of each case that separated."""
    names = rows.reindex(columns=["critical_machines"]).critical_machines.astype("string").fillna("")
    return np.array([int(name.partition(":")[0] or NO_PLANT) for name in names], int)
