"""Where a job's work runs, and what it costs. `Compute` is this process; `cluster.compute` is the same on Ray."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from dsa.data.simulate import LocalPool, OnProgress, Pool
from dsa.data.storage import Folder
from dsa.learn.core.examples import Examples
from dsa.learn.trust.calibration import Risk, draw_calibration
from dsa.workflows.active import Campaign

Progress = Callable[[str], AbstractContextManager[OnProgress]]  # opens a bar with this label
COSTS = "costs.json"


def no_progress(label: str) -> AbstractContextManager[OnProgress]:
    return nullcontext(lambda done, total: None)


class Compute:
    def __init__(self, progress: Progress = no_progress) -> None:
        self.pool: Pool = LocalPool()
        self.progress = progress

    @property
    def cpu_s(self) -> float:
        """Spent so far, wherever the work ran."""
        return time.process_time()

    def train(self, work: Callable[[], None], folder: Folder) -> None:
        """Run `work`, which trains networks and stores them. `folder` may be used for the run's own records."""
        work()

    def coordinate(self, campaign: Campaign, on_progress: OnProgress) -> None:
        campaign.run(self.pool)

    def calibration_cases(
        self, folder: Folder, label: Callable[..., Examples], cases_per_point: int, risk: Risk
    ) -> Examples:
        """`draw_calibration` as a stage. `label` takes ids and `on_progress`, on a stream of its own."""
        name = "Simulating the calibration cases"
        with self.stage(folder, name) as on_progress:
            examples = draw_calibration(partial(label, on_progress=on_progress), cases_per_point, risk)
        costs = read_costs(folder)
        costs[name]["simulations"] = len(examples)
        folder.write_json(COSTS, costs)
        return examples

    @contextmanager
    def stage(self, folder: Folder, name: str, simulations: int = 0) -> Iterator[OnProgress]:
        """Show a stage's progress, and add its time to the folder's costs, also if it is interrupted."""
        began_s, cpu_before_s = time.monotonic(), self.cpu_s
        try:
            with self.progress(name) as on_progress:
                yield on_progress
        finally:
            costs = read_costs(folder)
            earlier = costs.get(name, {"cpu_s": 0.0, "wall_s": 0.0})
            costs[name] = {
                "simulations": simulations,
                "cpu_s": earlier["cpu_s"] + self.cpu_s - cpu_before_s,
                "wall_s": earlier["wall_s"] + time.monotonic() - began_s,
            }
            folder.write_json(COSTS, costs)


def read_costs(folder: Folder) -> dict[str, dict[str, float]]:
    """By stage: simulations, cpu_s and wall_s."""
    return folder.read_json(COSTS) if folder.exists(COSTS) else {}
