"""Learning a whole-grid model: finding the grid's modes, fitting, and choosing what to label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Pool, Recipe, Simulator, as_table
from dsa.data.storage import Folder
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.training import Schedule, fresh_network, is_leader, train
from dsa.learn.model import Model, is_model
from dsa.learn.postfault import sites
from dsa.learn.postfault.modes import PARTS, Modes
from dsa.learn.postfault.whole_grid import LOOKS, LooksLoss, WholeGridDesign, WholeGridNetwork
from dsa.learn.trust.verdicts import Verdict, decide, scores
from dsa.pmu.window import SAMPLES
from dsa.workflows.active import FromCandidates, Round
from dsa.workflows.compute import Compute
from dsa.workflows.result import MODEL

MANY_LABELS = 2000  # with fewer, a model looks only once, where its source has learnt to
MEMBERS = 3
ROUND = Schedule(epochs=3, min_steps=400, batch_size=128, learning_rate=4e-3, weight_decay=0.05)
FINAL = ROUND.model_copy(update={"epochs": 5})
FEW = Schedule(epochs=3, min_steps=150, batch_size=128, learning_rate=2e-3)
# The margin's level differs from grid to grid, and few labels cannot teach it anew.
FEW_LOSS = LooksLoss(margin_weight=0, unstable_weight=1, plant_weight=0.1)
CANDIDATES_PER_LABEL = 10
EXPLORED_SHARE = 0.3  # of a small batch
MISS_RATES = (0.005, 0.01, 0.02)  # at which verdicts on the validation cases are scored
LEAST_GAIN, GOOD_ENOUGH = 0.05, 0.005


def is_whole_grid(model: Model) -> bool:
    return isinstance(model.network, WholeGridNetwork)


def looks_for(labels: int, samples: int = max(LOOKS)) -> tuple[int, ...]:
    """Of a model that learns from so many cases, whose windows have so many samples."""
    return tuple(end for end in LOOKS if end <= samples) if labels >= MANY_LABELS else (SAMPLES,)


def untrained(card: Card, surveyed: Floats) -> Model:
    """A model that reads its grid, and has learnt nothing of stability. `surveyed` is of its design's `inputs`."""
    network = fresh_network(card.design.build, 0)
    assert isinstance(network, WholeGridNetwork)
    network.take(Modes.of(surveyed))
    return Model(card, network)


def scale_free(model: Model, examples: Examples) -> Examples:
    """Its examples, as a source model reads them."""
    if not is_whole_grid(model):
        return examples
    return examples.encoded(lambda rows: rows[:, model.looks.index(SAMPLES), : PARTS[0]].copy())


def at_key_looks(model: Model, examples: Examples) -> Examples:
    """Its examples at half a second and at the last look, for a baseline that could not afford every look."""
    if not is_whole_grid(model):
        return examples
    key = sorted({model.looks.index(SAMPLES), len(model.looks) - 1})
    return examples.encoded(lambda rows: rows[:, key])


@dataclass(frozen=True, eq=False)
class WholeGridLearner:
    blank: Model  # `untrained`, or one to go on from
    source: NeuralNetwork | None  # a scale-free network to start from instead
    seed: int

    def train_into(self, folder: Folder, labelled: Examples, compute: Compute) -> None:
        """Store the final model in a job's folder, unless it is there."""

        def work() -> None:
            model = self.fitted(labelled, final=True)
            if is_leader():
                model.save(folder / MODEL)

        if not is_model(folder / MODEL):
            compute.train(folder, "Training", work)

    def fitted(self, labelled: Examples, final: bool = False) -> Model:
        """The final model of many labels has several members, each trained for longer."""
        card, old = self.blank.card, self.blank.network
        assert isinstance(card.design, WholeGridDesign) and isinstance(old, WholeGridNetwork)
        many = len(labelled) >= MANY_LABELS
        members = MEMBERS if final and many else 1
        design = card.design.model_copy(update={"members": members if self.source else card.design.members})
        network = fresh_network(design.build, self.seed)
        if self.source:
            network.take(old.inputs.modes)
            network.start_from(self.source)
        else:
            network.load_state_dict(old.state_dict())
        loss, schedule = (LooksLoss(), FINAL if final else ROUND) if many else (FEW_LOSS, FEW)
        if not self.source:  # it has much to forget
            schedule = schedule.model_copy(update={"learning_rate": schedule.learning_rate * (0.3 if many else 0.05)})
        arrays = network.training_arrays(labelled)
        for number, member in enumerate(network.members):
            train(member, arrays, loss, schedule, self.seed + number)
        labels = {"labels": len(labelled), "label_statuses": labelled.cases.status.value_counts().to_dict()}
        return Model(card.model_copy(update={"design": design, "provenance": card.provenance | labels}), network)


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
