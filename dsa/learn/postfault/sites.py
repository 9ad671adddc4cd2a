"""Where labels have most to teach, judged by the events alone: nothing is simulated to find out.

A rare way to lose synchronism belongs to a site, such as a line whose loss leaves a plant too weakly tied. A network is
sure, and wrong, about such cases until it has had a few, so its own doubt cannot find them.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from dsa.arrays import Flags, Floats, Ints

TRIPPED = ["trip_from", "trip_to", "trip_generator", "trip_load"]
NAMES, SIZES = ["site", "place", "kind"], ["duration_s", "location", "load_scale"]
TEMPERED = 2.0  # log odds are divided by this, so that near misses count too
EVEN_SHARE = 0.15  # of the draws fall anywhere, and find sites that no label has yet shown up


def scenarios(rows: pd.DataFrame) -> pd.DataFrame:
    """NAMES and SIZES, from a dataset's columns. A site is what trips, or else the place of the fault."""
    texts = rows.reindex(columns=[*TRIPPED, "fault_bus", "kind"]).astype("string").fillna("")
    tripped = texts[TRIPPED[0]].str.cat(texts[TRIPPED[1:]], sep="/")
    names = {"site": tripped.where(tripped != "///", texts.fault_bus), "place": texts.fault_bus, "kind": texts.kind}
    return pd.DataFrame(names).astype(str).join(rows.reindex(columns=SIZES).astype(float))


def surprise(logits: Floats, unstable: Flags) -> Floats:
    """From 0 to 1, how far from the truth each case's looks were. `logits` is [case, look]."""
    return np.nan_to_num(expit(np.where(unstable[:, None], -logits, logits) / TEMPERED)).mean(axis=1)


def most_surprising(known: pd.DataFrame, surprises: Floats, candidates: pd.DataFrame, count: int, seed: int) -> Ints:
    """Positions among the candidates, drawn by the surprise that labels of like events brought."""
    from sklearn.compose import make_column_transformer  # slow to import, and only a long job needs it
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import TargetEncoder

    means = TargetEncoder(target_type="continuous", smooth=1.0, cv=KFold())
    regressor = make_pipeline(
        make_column_transformer((means, NAMES), ("passthrough", SIZES)),
        HistGradientBoostingRegressor(loss="poisson", max_iter=60, early_stopping=False, random_state=seed),
    )
    order = (rng := np.random.default_rng(seed)).permutation(len(known))
    regressor.fit(known.iloc[order].fillna(0), surprises[order] + 1e-4)
    expected = regressor.predict(candidates.fillna(0))
    weights = (1 - EVEN_SHARE) * expected / expected.sum() + EVEN_SHARE / len(expected)
    return np.sort(rng.choice(len(weights), count, replace=False, p=weights / weights.sum()))


def least_known(known: pd.DataFrame, surprises: Floats, candidates: pd.DataFrame, count: int, seed: int) -> Ints:
    """Likewise, for labels too few to fit anything to: one case of each common site that has few, or surprised."""
    seen = pd.Series(surprises).groupby(known.site.to_numpy()).agg(["sum", "size"])
    cases = candidates.site.value_counts()
    seen = seen.reindex(cases.index, fill_value=0)
    worth = cases * (seen["sum"] + surprises.mean()) / (seen["size"] + 1) ** 2
    shuffled = candidates.site.reset_index(drop=True).sample(frac=1, random_state=seed).drop_duplicates()
    return shuffled.map(worth).nlargest(count).index.to_numpy()
