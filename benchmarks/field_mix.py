"""What the field mix gives on each grid, kind by kind, and what its errors of model cost.

python benchmarks/field_mix.py ieee39 case.raw,case.dyr --cases 200
"""

import argparse
import time
from dataclasses import replace

import pandas as pd

from dsa.grids.events import Case
from dsa.grids.load import load_grid
from dsa.grids.mix import FIELD_KINDS, EventKind, FieldMix
from dsa.grids.study import Study
from dsa.sim.engine import Engine, SimulationSettings, open_engine


def timed(engine: Engine, cases: list[Case]) -> tuple[pd.Series, float]:
    """Their status, and the CPU milliseconds a case."""
    engine.run(cases[:1], SimulationSettings())
    start_s = time.process_time()
    status = engine.run(cases, SimulationSettings()).table.status
    return status, 1e3 * (time.process_time() - start_s) / len(cases)


def measure(files: str, count: int, seed: int) -> None:
    grid = load_grid(*files.split(","), approximate=True)
    study = Study([grid], FieldMix(kinds=tuple(EventKind), cases_per_point=len(EventKind)))
    engine, draw = open_engine(grid), study.cases(seed, range(count * len(EventKind)))
    print(f"{grid.name} | unstable | failed | ms a case")
    for kind in EventKind:
        status, case_ms = timed(engine, [draw.cases[k] for k in (draw.columns["kind"] == kind).nonzero()[0]])
        print(f"{kind} | {(status == 'unstable').mean():.1%} | {(status == 'failed').mean():.1%} | {case_ms:.2f}")

    cases = Study([grid], FieldMix(kinds=FIELD_KINDS)).cases(seed, range(2 * count)).cases
    exact = {case.point: replace(case.point, errors=None) for case in cases}
    status, case_ms = timed(engine, cases)
    exact_status, exact_ms = timed(engine, [Case(exact[point], events) for point, events in cases])
    changed = (status != exact_status).mean()
    print(f"{case_ms:.2f} ms a case, or {exact_ms:.2f} without errors, which change {changed:.1%} of the labels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="+")
    parser.add_argument("--cases", type=int, default=200, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for files in arguments.grids:
        measure(files, arguments.cases, arguments.seed)
