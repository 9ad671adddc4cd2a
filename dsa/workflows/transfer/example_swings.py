"""A few test cases run again with their rotor angles recorded, for the report."""

from dataclasses import replace
from typing import Any

import numpy as np

from dsa.arrays import Floats
from dsa.data.shard import Shard
from dsa.data.simulate import Pool, Recipe
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import alarms
from dsa.sim.results import Status

EXAMPLES = 4
MACHINES = 12  # those that swing farthest
EVERY = 4  # samples

Swing = dict[str, Any]  # a title, the case's name, `time_s`, and `angle_deg` by machine


def example_swings(pool: Pool, recipe: Recipe, test: Examples, logits: Floats) -> list[Swing]:
    """The closest call of each correct verdict and the worst error of each kind, where there is one."""
    unstable, alarm = test.unstable, alarms(logits)
    ran = (test.cases.status != Status.FAILED).to_numpy() & np.isfinite(logits)
    kinds = {
        "Stable, and called stable": (~unstable & ~alarm, logits),
        "Unstable, and called unstable": (unstable & alarm, -logits),
        "Missed": (unstable & ~alarm, -logits),
        "False alarm": (~unstable & alarm, logits),
    }
    titles = {
        int(test.case_ids[np.argmax(np.where(members & ran, interest, -np.inf))]): title
        for title, (members, interest) in kinds.items()
        if (members & ran).any()
    }
    traced = replace(recipe, settings=recipe.settings.model_copy(update={"traces": True}))
    swings = {key: swing for part in pool.run(traced, np.array(sorted(titles)), _swings) for key, swing in part.items()}
    return [{"title": title, **swings[case_id]} for case_id, title in titles.items() if case_id in swings]


def _swings(shard: Shard) -> dict[int, Swing]:
    swings = {}
    for case, trace in zip(shard.rows.itertuples(), shard.traces, strict=True):
        if trace is None:
            continue
        angles = trace.set_index("time_s").filter(like="angle_deg:").iloc[::EVERY].dropna(how="all")
        moved = angles - angles.iloc[0]
        moved = moved.sub(moved.median(axis=1), axis=0)
        farthest = moved[moved.abs().max().nlargest(MACHINES).index].round(1)
        swings[case.case_id] = {
            "case": case.name,
            "time_s": moved.index.to_numpy().round(4).tolist(),
            "angle_deg": {name.removeprefix("angle_deg:"): farthest[name].dropna().tolist() for name in farthest},
        }
    return swings
