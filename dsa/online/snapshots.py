"""Watching a folder of state-estimator cases with a pre-fault model."""

import asyncio
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.learn.model import Model
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.prefault.tables import read_points
from dsa.learn.trust.verdicts import Verdict
from dsa.online.assessor import Report
from dsa.online.board import RECENT, Board
from dsa.online.points import as_modelled, assess_points
from dsa.sim.findings import quick_findings

SUFFIXES = (".raw", ".m", ".xlsx", ".json", ".csv", ".tsv", ".txt", ".parquet")
POLL_S = 0.5  # a file is complete once it has not changed for this long

Stamp = tuple[int, int]  # when a file was changed, and its size


@dataclass(frozen=True)
class PointJudge:
    """Given the grid and its contingencies, it simulates the points that the model is unsure of."""

    grid: Grid | None = None
    contingencies: Path | None = None
    approximate: Iterable[str] = ()

    def __call__(self, model: Model, path: Path) -> list[Report]:
        table = read_points(path, pre_fault_design(model), self.approximate)
        return [
            {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in report.items()}
            for report in assess_points(model, table, self.grid, self.contingencies)
        ]

    def facts(self, model: Model) -> dict[str, Any]:
        """The model's own, and what is known against the grid that is simulated."""
        if not self.grid:
            return model.card.coverage.facts
        grid = as_modelled(model, self.grid)
        return model.card.coverage.facts_with(grid.approximations, quick_findings(grid, "batch"))


def pre_fault_design(model: Model) -> PrefaultDesign:
    if not isinstance(model.card.design, PrefaultDesign):
        raise InputError("this is a post-fault model: it reads PMU measurements, as from a PDC, not power-flow cases")
    return model.card.design


class SnapshotWatch:
    def __init__(self, board: Board, folder: Path, judge: PointJudge, stale_s: float) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder of snapshots")
        self._board, self._folder, self._judge, self._stale_s = board, folder, judge, stale_s
        self.take(board.model)

    def take(self, model: Model) -> None:
        pre_fault_design(model)
        self._board.notice("grid", " ".join(f"Warning: {line}." for line in self._judge.facts(model)["warnings"][:5]))

    def status(self) -> dict[str, Any]:
        return {"source": str(self._folder), "stations": []}

    async def run(self) -> NoReturn:
        """Oldest first. Of the files that are there at the start, only the newest few are taken."""
        before = self._listing()
        done, arrived_s = dict(list(before.items())[:-RECENT]), 0.0
        while True:
            await asyncio.sleep(POLL_S)
            now = self._listing()
            for path, stamp in now.items():
                if before.get(path) == stamp != done.get(path):
                    await self._assess(path, stamp[0] / 1e9)
                    done[path] = stamp
            before, done = now, {path: stamp for path, stamp in done.items() if path in now}
            arrived_s = max([arrived_s, *(changed_ns / 1e9 for changed_ns, _ in done.values())])
            fresh = time.time() - arrived_s < self._stale_s
            self._board.set_live(fresh, "" if fresh else f"no case from the last {self._stale_s:g} s")

    def _listing(self) -> dict[Path, Stamp]:
        stamps = {}
        for path in self._folder.glob("[!.~]*"):
            with suppress(OSError):  # it has just been moved away
                if path.suffix.lower() in SUFFIXES:
                    stamps[path] = (facts := path.stat()).st_mtime_ns, facts.st_size
        return dict(sorted(stamps.items(), key=lambda item: item[1]))

    async def _assess(self, path: Path, time_s: float) -> None:
        board, digest = self._board, self._board.digest
        with board.latency.time():
            try:
                reports = await asyncio.to_thread(self._judge, board.model, path)
            except InputError as error:
                reports = [{"name": path.stem, "verdict": Verdict.UNCERTAIN, "reason": str(error)}]
        for report in reports:
            board.post({"type": "verdict", "file": path.name, "time_s": time_s, **report, "model": digest})
