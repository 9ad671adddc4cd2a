"""A recipe whose statuses are another simulator's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsa.arrays import Ints
from dsa.data.labeller.answers import Answer
from dsa.data.labeller.asking import ask
from dsa.data.labeller.carrying import collect
from dsa.data.labeller.questions import Question, questions_of
from dsa.data.labeller.settings import Labeller
from dsa.data.shard import Shard
from dsa.data.simulate import RESULT_COLUMNS, Recipe, Simulator
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.events import Case
from dsa.grids.study import Draw
from dsa.sim.results import Status

_BLANKS = {name: blank for name, blank in RESULT_COLUMNS.items() if name != "load_mw"}


@dataclass(frozen=True, eq=False)
class LabelledRecipe(Recipe):
    """Its rows also have `own_status`, our engine's; `recorded`, whether the window is the labeller's; and `answered`.

    Our engine's figures are kept only where the two statuses agree. The field mix's errors of model are left out,
    since the other simulator runs its own models as they are.
    """

    labeller: Labeller = field(kw_only=True)
    folder: Folder = field(kw_only=True)  # of all calls. Recipes that share it share their answers and licences

    @classmethod
    def of(cls, recipe: Recipe, labeller: Labeller, folder: Folder | Path) -> "LabelledRecipe":
        if not (folder := Folder(folder)).is_local:
            raise InputError(f"{folder}: a labeller needs its folders on a disk, and not on S3")
        return cls(recipe.study, recipe.seed, recipe.settings, guesses=recipe.guesses, labeller=labeller, folder=folder)

    def batches(self, case_ids: Ints) -> list[Ints]:
        """One for each operating point, which is one call."""
        ids = case_ids[np.argsort(case_ids // self.study.cases_per_point, kind="stable")]
        return np.split(ids, np.flatnonzero(np.diff(ids // self.study.cases_per_point)) + 1) if len(ids) else []

    def longest_wait_s(self, cases: int) -> float:
        """Every other call may get the licence first."""
        return cases * self.labeller.tries * self.labeller.timeout_s

    def run(self, simulator: Simulator, case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        draw = self._draw(case_ids)
        shard = self._simulate(simulator, draw, fatal)  # first, so that a case that kills its worker costs no call
        rows = np.flatnonzero(~np.isin(case_ids, list(fatal))).tolist()
        asked = list(questions_of(self.study, self.settings, draw, rows))
        if self.labeller.command:
            replies = [ask(self.labeller, self.folder, question) for question, _ in asked]
        else:
            replies = collect(self.labeller, self.folder, [question for question, _ in asked])
        by_point = zip(asked, replies, strict=True)
        return _labelled(shard, {row: reply[name] for (_, names), reply in by_point for row, name in names.items()})

    def questions(self, case_ids: Ints) -> Iterator[Question]:
        for batch in self.batches(np.asarray(case_ids)):
            for question, _ in questions_of(self.study, self.settings, self._draw(batch), range(len(batch))):
                yield question

    def _draw(self, case_ids: Ints | list[int]) -> Draw:
        draw = self.study.cases(self.seed, case_ids)
        exact = {point: replace(point, errors=None) for point, _ in draw.cases}
        return replace(draw, cases=[Case(exact[point], contingency) for point, contingency in draw.cases])


def require_answers(*requests: tuple[LabelledRecipe, Ints]) -> None:
    """Call this before gathering. By hand, it writes all that these cases lack, and raises `AnswersAwaited`.

    With a command it does nothing. The recipes must have one labeller and one folder, and so make one trip.
    """
    if len({(recipe.labeller, str(recipe.folder)) for recipe, _ in requests}) > 1:
        raise ValueError("one request has one labeller and one folder")
    if requests and not (first := requests[0][0]).labeller.command:
        collect(first.labeller, first.folder, (one for recipe, ids in requests for one in recipe.questions(ids)))


def _labelled(shard: Shard, answers: Mapping[int, Answer]) -> Shard:
    rows: pd.DataFrame = shard.rows.assign(own_status=shard.rows.status, recorded=False, answered=True)
    window = shard.window.copy()
    for row, answer in answers.items():
        cells: dict[str, Any] = {}
        if answer.status != rows.own_status[row] or answer.status == Status.FAILED:
            cells = _BLANKS | {"status": answer.status.value, "reason": answer.reason}
            cells |= {"separation_s": answer.separation_s, "answered": answer.given}
        if answer.window is not None:
            window[row], cells["recorded"] = answer.window, True
        for name, value in cells.items():
            rows.loc[row, name] = value
    return replace(shard, rows=rows, window=window)
