"""The default pre-fault model on a grid's own dynamics, beside tuned gradient boosting.

python -m benchmarks.models.prefault_grid heaviest LIST.csv GRID [--dyr FILE] [--count 100]
python -m benchmarks.models.prefault_grid measure FOLDER TEST POINTS [POINTS ...]

TEST and POINTS are datasets of `dsa simulate --operating-points`, each with a seed of its own.
"""

import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import pandas as pd

import dsa
from benchmarks.usage import DSA
from dsa.data.dataset import Dataset
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.steady import LINES, steady_state
from dsa.learn.core.baselines import boosted_alarms
from dsa.learn.core.examples import read_examples
from dsa.learn.core.scores import score
from dsa.learn.core.supervised import Training
from dsa.learn.model import Model
from dsa.workflows.split import SplitDataset
from jobs.common.options import StudyOptions

CLEARING_S = 0.1
BOOSTING = [
    {},
    {"max_leaf_nodes": 8, "min_samples_leaf": 3},
    {"max_leaf_nodes": 4, "min_samples_leaf": 5, "max_iter": 300},
    {"max_leaf_nodes": 8, "min_samples_leaf": 10, "max_iter": 200, "learning_rate": 0.05, "max_features": 0.2},
    {"max_leaf_nodes": 6, "min_samples_leaf": 2, "l2_regularization": 1.0, "learning_rate": 0.2, "max_bins": 255},
]
app = cyclopts.App()


@app.command
def heaviest(out: Path, grid: str, *, count: int = 100, options: StudyOptions = StudyOptions()) -> None:
    """List a fault at the sending end of the most heavily loaded lines, of those that the file's point withstands."""
    (case,) = options.load(grid)
    flows = steady_state(case, [solve_base(case)]).iloc[0].filter(like=f"{LINES[0]}:")
    rows = []
    for feature in flows.abs().sort_values(ascending=False, kind="stable").index[: 2 * count]:
        _, ends, circuit = feature.split(":")
        low, high = ends.split("-")
        rows.append((f"{ends}:{circuit}", low if flows[feature] > 0 else high, CLEARING_S, low, high, circuit))
    listed = pd.DataFrame(rows, columns=["name", "fault_bus", "duration_s", "trip_from", "trip_to", "trip_circuit"])
    listed.to_csv(out, index=False)
    listed[dsa.simulate(case, out).table.secure.to_numpy()][:count].to_csv(out, index=False)


@app.command
def measure(folder: Path, test: Path, *points: Path) -> None:
    """Train on each dataset with the next seed, and test on `test`. Both are the installed commands."""
    rows, tuned = [], {}
    for seed, dataset in enumerate(points):
        model = folder / f"{dataset.name}-{seed}"
        command("train", dataset, "--seed", seed, "--out", model)
        figures = command("evaluate", model, test)
        if dataset not in tuned:
            tuned[dataset] = tuned_boosting(dsa.load_model(model), Dataset(dataset), Dataset(test))
        ours = {key: figures[key] for key in ("unstable_share", "accuracy", "uncertain", "unstable_cleared")}
        rows.append(ours | {"boosting": tuned[dataset]})
        print(model.name, rows[-1], figures["verdicts"], figures["calibration"]["statement"], flush=True)
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(2))


def tuned_boosting(model: Model, points: Dataset, test: Dataset) -> float | None:
    """Its accuracy, with the model's inputs and labels, and the settings that do best on the validation points."""
    data = SplitDataset(points, 0)
    tuning, validation, learning = (
        data.inputs(model, data.to_learn(Training(), folds)) for folds in (data.tuning, data.validation, data.learning)
    )
    validated = partial(boosted_alarms, tuning, validation, 0)
    best = max(BOOSTING, key=lambda settings: np.mean(validated(**settings) == validation.unstable))
    tested = read_examples(test, model.card.reader)
    return score(tested.unstable, boosted_alarms(learning, tested, 0, **best)).accuracy


def command(*words: object) -> dict[str, Any]:
    return json.loads(subprocess.run([DSA, *map(str, words), "--json"], check=True, stdout=subprocess.PIPE).stdout)


if __name__ == "__main__":
    app()
