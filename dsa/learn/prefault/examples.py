"""Operating points as examples. `unstable` then means not secure."""

import numpy as np
import pandas as pd

from dsa.analysis.criteria import Violation
from dsa.analysis.points import MARGIN, MARGINS, SECURE
from dsa.data.shard import Shard
from dsa.learn.core.examples import Examples, Inputs
from dsa.sim.results import Status

# Of a point's worst contingency.
PLACES = ("trip_from", "trip_to", "trip_circuit", "trip_generator", "critical_machines", "lowest_voltage_bus")


def from_shard(inputs: Inputs, shard: Shard) -> Examples:
    return from_table(inputs, shard.rows)


def from_table(inputs: Inputs, rows: pd.DataFrame) -> Examples:
    """Its `cases` have every margin of each contingency, and as `margin` the least of the angles'."""
    margins = rows.loc[:, rows.columns.str.startswith(tuple(MARGINS.values()))]
    kinds = [rows[SECURE], rows.violation == Violation.FAILED]
    status = np.select(kinds, [Status.STABLE.value, Status.FAILED.value], Status.UNSTABLE.value)
    cases = rows.filter(["case_id", "name", "operating_point", "simulations", *PLACES]).assign(
        status=status, margin=margins.loc[:, margins.columns.str.startswith(MARGIN)].min(axis=1)
    )
    return Examples(pd.concat([cases, margins], axis=1).reset_index(drop=True), inputs(rows))
