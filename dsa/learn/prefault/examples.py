"""Operating points as examples. `unstable` then means not secure."""

import numpy as np
import pandas as pd

from dsa.analysis.criteria import Violation
from dsa.analysis.points import MARGIN, SECURE
from dsa.data.shard import Shard
from dsa.learn.core.examples import Examples, Inputs
from dsa.sim.results import Status


def from_shard(inputs: Inputs, shard: Shard) -> Examples:
    return from_table(inputs, shard.rows)


def from_table(inputs: Inputs, rows: pd.DataFrame) -> Examples:
    """Its `cases` have the margin of each contingency beside the least of them."""
    margins = rows.loc[:, rows.columns.str.startswith(MARGIN)]
    kinds = [rows[SECURE], rows.violation == Violation.FAILED]
    status = np.select(kinds, [Status.STABLE.value, Status.FAILED.value], Status.UNSTABLE.value)
    cases = rows[["case_id", "name", "operating_point", "simulations"]].assign(
        status=status, margin=margins.min(axis=1)
    )
    return Examples(pd.concat([cases, margins], axis=1).reset_index(drop=True), inputs(rows))
