"""Choosing the cases that are worth a dear label, and matching our guesses at the unknown dynamics to those labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from dsa.arrays import Flags, Floats, Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, Simulator
from dsa.data.storage import Folder
from dsa.grids.synthetic.guesses import Guesses
from dsa.sim.results import Status
from dsa.workflows.compute import Compute

GUESSES, STEPS = 24, 3
SHORTLIST = 2  # close calls for each label
HELD_OUT = 5  # one label in so many judges the matching


class Match(BaseModel):
    """Percent of the held-out labels that the guesses get right. These are the closest calls, so both are low."""

    before: float
    after: float

    @property
    def kept(self) -> bool:
        return self.after > self.before


@dataclass(frozen=True, eq=False)
class Matching:
    """Each pass over the guesses is stored, so a job that resumes repeats none."""

    folder: Folder  # the job's
    recipe: Recipe  # of the candidates, with the guesses as they were drawn
    compute: Compute

    def most_disputed(self, candidates: pd.DataFrame, count: int) -> Ints:
        """Of the closest calls, the ids on which the guesses differ most."""
        shortlist = candidates.case_id.to_numpy()[np.argsort(_distance_from_the_edge(candidates), kind="stable")]
        shortlist = shortlist[: SHORTLIST * count]
        assert self.recipe.guesses
        dispute = self._outcomes("Trying the guesses", self.recipe.guesses, shortlist).var(axis=0)
        return np.sort(shortlist[np.argsort(-dispute, kind="stable")[:count]])

    def matched(self, case_ids: Ints, unstable: Flags) -> tuple[Guesses, Match | None]:
        """The matched guesses, if they do better than those of no labels on labels that they have not met."""
        guesses = self.recipe.guesses
        assert guesses
        unmatched, held = guesses.with_stated_loads, np.arange(len(case_ids)) % HELD_OUT == 0
        if held.all():
            return unmatched, None
        for step in range(STEPS):
            predicted = self._outcomes(f"Matching the guesses, step {step + 1}", guesses, case_ids[~held])
            guesses = guesses.matched(predicted, unstable[~held])
        before, after = (
            100 * (self._outcomes(f"Judging the {name} guesses", tried, case_ids[held]) == unstable[held]).mean()
            for name, tried in (("unmatched", unmatched), ("matched", guesses))
        )
        match = Match(before=before, after=after)
        return guesses if match.kept else unmatched, match

    def _outcomes(self, stage_name: str, guesses: Guesses, case_ids: Ints) -> Flags:
        """[guess, case]: whether it is unstable."""

        def simulate() -> list[list[bool]]:
            labels_alone = self.recipe.settings.model_copy(update={"window_s": 0.0})
            study, seed = self.recipe.study, self.recipe.seed
            recipe = _UnderEachGuess(study, seed, labels_alone, case_ids=case_ids, guesses=guesses)
            found: dict[int, list[bool]] = {}
            with self.compute.stage(self.folder, stage_name, len(guesses) * len(case_ids)) as stage:
                for guess, unstable in self.compute.pool.run(recipe, np.arange(len(guesses)), _unstable):
                    found[guess] = unstable
                    stage.on_progress(len(found) * len(case_ids), stage.simulations)
            return [found[guess] for guess in sorted(found)]

        return np.array((self.folder / "guesses").once(f"{guesses.digest}-{len(case_ids)}.json", simulate))


def _distance_from_the_edge(cases: pd.DataFrame) -> Floats:
    """A rank within each outcome: the widest swings that stayed stable, and the latest separations."""
    return cases.margin.abs().groupby(cases.status == Status.STABLE).rank(na_option="bottom").to_numpy()


@dataclass(frozen=True, eq=False)
class _UnderEachGuess(Recipe):
    """An id is a guess, and its shard holds all of these cases."""

    case_ids: Ints = field(kw_only=True)

    @property
    def batch_size(self) -> int:
        return 1

    @property
    def case_cost_s(self) -> float:
        return super().case_cost_s * len(self.case_ids)

    def run(self, simulator: Simulator, case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        assert self.guesses
        (guess,) = case_ids
        recipe = Recipe(self.study, self.seed, self.settings, guesses=self.guesses.only(guess))
        failed = dict.fromkeys(self.case_ids.tolist(), fatal[guess]) if fatal else {}
        shard = recipe.run(simulator, self.case_ids, failed)
        return replace(shard, rows=shard.rows.assign(guess=guess))


def _unstable(shard: Shard) -> tuple[int, list[bool]]:
    return int(shard.rows.guess[0]), (shard.rows.status != Status.STABLE).tolist()
