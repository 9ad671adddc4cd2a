"""Operating points as examples. `unstable` then means not secure."""

import numpy as np
import pandas as pd

from dsa.analysis.criteria import Violation
from dsa.analysis.points import MARGIN, SECURE
from dsa.sim.results import Status


def outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """The `cases` of a table of points, with the margin of each contingency beside the least of them."""
    margins = rows.loc[:, rows.columns.str.startswith(MARGIN)]
    kinds = [rows[SECURE], rows.violation == Violation.FAILED]
    status = np.select(kinds, [Status.STABLE.value, Status.FAILED.value], Status.UNSTABLE.value)
    cases = rows[["case_id", "name", "operating_point", "simulations"]].assign(
        status=status, margin=margins.min(axis=1)
    )
    return pd.concat([cases, margins], axis=1).reset_index(drop=True)
