"""Active learning for any task: ask, label, fit, and again. Every step is stored, so a restart repeats none."""

from collections.abc import Callable, Iterator, Sequence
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
Round = tuple[Ints, Model]  # the ids labelled by its end, and the model fitted to them
Query = Callable[[Pool, Sequence[Round], Examples, int], Ints]  # from the rounds and their labels, at most so many ids


@dataclass(frozen=True, eq=False)
class ActiveLearning:
    """Picklable, so that a coordinator actor can run it."""

    folder: Folder  # gets a folder per round, with the ids asked for so far and the model fitted to them
    first: Ints  # the ids of round 0
    label: Label
    fit: Fit
    query: Query
    budget: int
    enough: Callable[[Sequence[Round]], bool] | None = None  # ends it before the budget is spent

    def run(self, pool: Pool) -> None:
        """Go on from the last stored step until the budget is spent, or nothing more is asked."""
        for _ in self.steps(pool):
            pass

    def steps(self, pool: Pool) -> Iterator[Round]:
        """`run`, a round at a time."""
        asked, rounds = self.first, []
        for number in count():
            folder, labelled = self._round(number), None
            asked = np.array(folder.once(ASKED, asked.tolist))
            if not is_model(folder):
                self.fit(labelled := self.label(pool, asked)).save(folder)
            rounds.append((asked, load_model(folder)))
            yield rounds[-1]
            if self._round(number + 1).exists(ASKED):
                continue
            if len(asked) >= self.budget or (self.enough and self.enough(rounds)):
                return
            more = self.query(pool, rounds, labelled or self.label(pool, asked), self.budget - len(asked))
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


@dataclass(frozen=True, eq=False)
class FromCandidates:
    """A `Query` among cases whose features are known."""

    candidates: Examples  # their outcomes are not read
    batch: int
    strategy: Strategy
    seed: int

    def __call__(self, pool: Pool, rounds: Sequence[Round], labelled: Examples, most: int) -> Ints:
        asked, model = rounds[-1]
        left = self.candidates[~np.isin(self.candidates.case_ids, asked)]
        if not len(left):
            return asked[:0]
        rng = np.random.default_rng([self.seed, len(asked)])
        return left.case_ids[STRATEGIES[self.strategy](judge(model.network, left.features), min(self.batch, most), rng)]
