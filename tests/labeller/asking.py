import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from dsa.data.labeller.recipe import LabelledRecipe
from dsa.data.labeller.settings import Labeller
from dsa.data.simulate import LocalPool, Recipe
from dsa.grids.bundled import read_bundled
from dsa.grids.mix import Mix
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings

TOOL = Path(__file__).with_name("tool.py")
PER_POINT = 3
RECIPE = Recipe(Study([read_bundled("ieee9")], Mix(cases_per_point=PER_POINT)), 0, SimulationSettings(duration_s=2.5))
POOL = LocalPool()


def labelled(folder, plan=None, recipe=RECIPE, **settings):
    folder.mkdir(exist_ok=True)
    command = (sys.executable, "-S", str(TOOL), str(folder / "ledger"), json.dumps(plan or {}))
    return LabelledRecipe.of(recipe, Labeller(command=command, **settings), folder / "labeller")


def rows_of(recipe, ids, pool=POOL):
    return pd.concat(pool.run(recipe, np.array(ids), lambda shard: shard.rows)).set_index("case_id").sort_index()


def truth(rows):
    return np.where(rows.duration_s > 0.2, "unstable", "stable").tolist()


def ledger(folder):
    file = folder / "ledger"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def asked_again(folder):
    """The names that a call was asked for, although an earlier one had answered them."""
    answered, again = set(), []
    for call in ledger(folder):
        again += answered.intersection(call["names"])
        labels = Path(call["folder"], "labels.csv")
        lines = labels.read_text("latin-1").splitlines() if labels.exists() else []
        answered |= {line.partition(",")[0] for line in lines if line.endswith("stable")}
    return again


def has_ended(call):
    """Whether the processes of a call that hung are gone."""
    try:
        alive = [psutil.Process(pid) for pid in map(int, (call / "pids").read_text().split()) if psutil.pid_exists(pid)]
        return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    except psutil.NoSuchProcess:
        return False
