"""The rounds of a whole-grid model's active learning: what to label next, and when to stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Pool, Recipe, Simulator, as_table
from dsa.learn.core.examples import Examples
from dsa.learn.model import Model
from dsa.learn.postfault import sites
from dsa.learn.trust.verdicts import Verdict, decide, scores
from dsa.pmu.window import SAMPLES
from dsa.workflows.active import FromCandidates, Round

CANDIDATES_PER_LABEL = 10
EXPLORED_SHARE = 0.3  # of a small batch
MISS_RATES = (0.005, 0.01, 0.02)  # at which verdicts on the validation cases are scored
LEAST_GAIN, GOOD_ENOUGH = 0.05, 0.005


@dataclass(frozen=True, eq=False)
class Exploring(FromCandidates):
    """A `Query` for few labels. Part of each batch goes to the sites that are least known."""

    def __call__(self, pool: Pool, rounds: Sequence[Round], labelled: Examples, most: int) -> Ints:
        count = min(self.batch, most)
        explored = round(EXPLORED_SHARE * count) * (self.strategy != "random")
        chosen = super().__call__(pool, rounds, labelled, count - explored)
        left = self.candidates.cases[~np.isin(self.candidates.case_ids, np.r_[labelled.case_ids, chosen])]
        picked = sites.least_known(labelled.cases, _surprises(rounds, labelled), left, explored, len(labelled))
        return np.r_[chosen, left.case_id.to_numpy()[picked]]


@dataclass(frozen=True, eq=False)
class Doubling:
    """A `Query` for many labels: as many again as there are, of events like those that have surprised the model."""

    recipe: Recipe
    at_random: bool = False

    def __call__(self, pool: Pool, rounds: Sequence[Round], labelled: Examples, most: int) -> Ints:
        count, per_point = most if most < 1.5 * len(labelled) else len(labelled), self.recipe.study.cases_per_point
        first = (labelled.case_ids.max() // per_point + 1) * per_point
        ids = np.arange(first, first + CANDIDATES_PER_LABEL * count)
        if self.at_random:
            return np.sort(np.random.default_rng(first).choice(ids, count, replace=False))
        drawn = pool.run(_Scenarios(self.recipe.study, self.recipe.seed), ids, _scenarios)
        candidates = pd.concat(drawn).sort_index()
        return ids[
            sites.most_surprising(labelled.cases, _surprises(rounds, labelled), candidates, count, len(labelled))
        ]


def stopped_improving(validation: Examples, rounds: Sequence[Round]) -> bool:
    """Whether nearly every verdict is right, or two rounds in a row have hardly bettered those before them."""
    shares = [undecided_or_wrong(model, validation) for _, model in rounds]
    return shares[-1] < GOOD_ENOUGH or (len(shares) > 2 and min(shares[-2:]) > (1 - LEAST_GAIN) * min(shares[:-2]))


def undecided_or_wrong(model: Model, cases: Examples) -> float:
    """The share of verdicts from half a second on, with thresholds that miss a few of these unstable cases."""
    logits, unstable = model.network.look_logits(cases.rows), cases.unstable
    no_doubts, no_drift = np.full(logits.shape, ""), np.zeros(len(cases))
    lowest = np.fmin.reduce(scores(logits, model.looks, no_doubts), axis=1, initial=0)[unstable]
    truth = np.where(unstable, Verdict.UNSTABLE.value, Verdict.STABLE.value)[:, None]
    told = partial(decide, logits, model.looks, no_doubts, no_drift)
    late = slice(model.looks.index(SAMPLES), None)
    return float(np.mean([(told(t).verdict != truth)[:, late].mean() for t in np.quantile(lowest, MISS_RATES)]))


def _surprises(rounds: Sequence[Round], labelled: Examples) -> Floats:
    """Half to the latest model, and half to the last one that had not yet seen the label."""
    latest = sites.surprise(rounds[-1][1].network.look_logits(labelled.rows), labelled.unstable)
    then = latest.copy()
    for (before, model), (after, _) in pairwise(rounds):
        new = labelled[len(before) : len(after)]
        then[len(before) : len(after)] = sites.surprise(model.network.look_logits(new.rows), new.unstable)
    return (latest + then) / 2


class _Scenarios(Recipe):
    """Cases that are drawn, and not run."""

    def run(self, simulator: Simulator, case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        rows = as_table(self.study.cases(self.seed, case_ids).columns).assign(status="")
        return Shard(rows, np.empty((len(rows), 0), np.float32))


def _scenarios(shard: Shard) -> pd.DataFrame:
    return sites.scenarios(shard.rows).set_index(shard.rows.case_id)
