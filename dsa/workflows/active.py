"""Active learning for any task: ask, label, fit, and again. Every step is stored, so a restart repeats none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from dsa.arrays import Ints
from dsa.data.simulate import Pool
from dsa.data.storage import Folder
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import judge
from dsa.learn.core.queries import STRATEGIES, Strategy
from dsa.learn.model import Model, is_model, load_model

ASKED = "asked.json"
Label = Callable[[Pool, Ints], Examples]  # must keep what it simulates, as `ExampleStore.gather` does
Fit = Callable[[Examples], Model]  # to all the labels so far


@dataclass(frozen=True, eq=False)
class ActiveLearning:
    """Picklable, so that a coordinator actor can run it."""

    folder: Folder  # gets a folder per round, with the ids asked for so far and the model fitted to them
    candidates: Examples  # only their ids and features are read
    first: Ints  # the ids of round 0
    label: Label
    fit: Fit
    budget: int
    batch: int
    strategy: Strategy = "uncertainty"
    seed: int = 0
    enough: Callable[[Model], bool] | None = None  # ends it before the budget is spent

    def run(self, pool: Pool) -> None:
        """Go on from the last stored step until the budget or the candidates are spent."""
        for _ in self.steps(pool):
            pass

    def steps(self, pool: Pool) -> Iterator[tuple[Ints, Model]]:
        """`run`, a round at a time: the ids labelled so far, and the model fitted to them."""
        asked = self.first
        for number in count():
            folder = self._round(number)
            asked = np.array(folder.once(ASKED, asked.tolist))
            if not is_model(folder):
                self.fit(self.label(pool, asked)).save(folder)
            yield asked, (model := load_model(folder))
            more = self._query(model, asked)
            if not len(more):
                return
            asked = np.r_[asked, more]

    def rounds(self) -> Iterator[tuple[Ints, Folder]]:
        """Of each finished round, the ids labelled by its end and its model's folder."""
        for folder in map(self._round, count()):
            if not is_model(folder):
                return
            yield np.array(folder.read_json(ASKED)), folder

    def _round(self, number: int) -> Folder:
        return self.folder / f"{number:03d}"

    def _query(self, model: Model, asked: Ints) -> Ints:
        left = self.candidates[~np.isin(self.candidates.case_ids, asked)]
        wanted = min(self.batch, self.budget - len(asked), len(left))
        if wanted <= 0 or (self.enough and self.enough(model)):
            return asked[:0]
        rng = np.random.default_rng([self.seed, len(asked)])
        return left.case_ids[STRATEGIES[self.strategy](judge(model.network, left.features), wanted, rng)]
