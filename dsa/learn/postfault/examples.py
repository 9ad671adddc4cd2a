"""Faults as examples."""

import numpy as np

from dsa.analysis.margin import margin
from dsa.data.shard import Shard
from dsa.learn.core.examples import DIP_S, DIPS, Examples, Inputs
from dsa.learn.postfault.features import angle_spreads_deg
from dsa.pmu.defects import Defects
from dsa.pmu.disturbance import VOLTAGE, WINDOW_S, find_disturbances
from dsa.sim.results import Status

KEPT = ["case_id", "name", "operating_point", "status", "duration_s", "max_angle_deg", "separation_s"]
SPREADS = ["angle_spread_deg", "angle_change_spread_deg"]  # for the threshold baselines


def from_shard(inputs: Inputs, shard: Shard, defects: Defects = Defects()) -> Examples:
    measured = defects.windows(shard.window)
    features = inputs(measured)
    cases = shard.rows.reindex(columns=KEPT)
    cases[SPREADS] = angle_spreads_deg(shard.window)
    stable = cases.status == Status.STABLE
    cases["margin"] = margin(cases.max_angle_deg, cases.separation_s, stable, limit_deg=360.0, quick_s=WINDOW_S)
    if defects.missing_pmus or np.isnan(measured[:, VOLTAGE]).any():
        dips = find_disturbances(measured, 1).dips
        cases[DIPS], cases[DIP_S] = list(dips.pu), dips.seconds
    return Examples(cases, features)
