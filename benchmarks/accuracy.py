"""The batch engine with its defaults, against the finely stepped ANDES engine: the figures of docs/engine.md.

python -m benchmarks.accuracy FOLDER [--screen SCREEN.csv | --shortcuts]

Each reference run is kept in FOLDER, so the same command resumes.
"""

import argparse
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import andes
import numpy as np
import pandas as pd

from dsa.analysis.screening import cleared_after, clearing_ms
from dsa.grids.default_lists import line_end_faults
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency, GeneratorTrip, LineFault
from dsa.grids.grid import Grid
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.grids.synthetic.typical import with_varied_dynamics
from dsa.sim.engine import SimulationSettings, open_engine

COUNTS = {"ieee9": 50, "ieee14": 50, "ieee39": 48, "ieee118": 24, "ieee162": 16, "activsg2000": 6, "GBnetwork": 6}
FINE = SimulationSettings(max_step_s=1 / 240, window_s=0)
engine_of = cache(open_engine)


def varied_cases(grid: Grid, count: int) -> Iterator[Case]:
    """The standard mix, with some faults moved to a bus, some through a reactance, and some tripping a unit too."""
    rng = np.random.default_rng(1)
    for k, (point, (name, events)) in enumerate(Study([grid]).cases(1, range(0, 8 * count, 8)).cases):
        fault = next(event for event in events if isinstance(event, LineFault))
        if k % 4 == 1:
            events = (BusFault(int(grid.branches.to_bus[fault.branch]), 0, fault.end_s),)
        elif k % 4 == 2:
            events = (fault._replace(x_pu=rng.uniform(0.001, 0.03)), BranchTrip(fault.branch, fault.end_s))
        elif k % 8 == 3:
            events += (GeneratorTrip(int(rng.choice(np.flatnonzero(point.generator_online))), fault.end_s + 0.1),)
        yield Case(point, Contingency(name, events))


def reference(folder: Path, grid: Grid, case: Case, settings: SimulationSettings = FINE) -> tuple[str, float]:
    file = folder / f"{grid.digest}-{case.contingency.name}-{clearing_ms(case.contingency)}.json".replace(":", "_")
    if not file.exists():
        results = engine_of(grid, "andes").run([case], settings)
        file.write_text(json.dumps([results.status[0], results.max_angle_deg[0]]))
    return tuple(json.loads(file.read_text()))


def compare(folder: Path) -> None:
    for name, count in COUNTS.items():
        grid = load_grid(andes.get_case("GBnetwork/GBnetwork.xlsx") if name == "GBnetwork" else name)
        cases = list(varied_cases(grid, count))
        ours = engine_of(grid, "batch").run(cases, SimulationSettings())
        status, peak_deg = map(np.array, zip(*(reference(folder, grid, case) for case in cases), strict=True))
        error_deg = abs(ours.max_angle_deg - peak_deg)[status == "stable"]
        differing = [
            (cases[k].contingency.name, ours.status[k], status[k]) for k in np.flatnonzero(ours.status != status)
        ]
        print(
            f"{name}: {count} cases, {len(error_deg)} stable; peak error median {np.median(error_deg):.3f}°, "
            f"largest {error_deg.max():.3f}°; labels that differ: {differing}",
            flush=True,
        )


def weigh_shortcuts() -> None:
    """Single precision, long steps and a loose network tolerance together, against none of them."""
    studies = [(Study([load_grid(name)]), 2400) for name in list(COUNTS)[:5]] + [
        (Study([load_grid("activsg2000")]), 320)
    ]
    studies += [(Study([with_varied_dynamics(load_grid("ieee39"), seed)]), 640) for seed in range(12)]
    runs = []
    for study, count in studies:
        engine, cases = open_engine(study.grids[0]), study.cases(2, range(count)).cases
        fine = engine.run(cases, SimulationSettings(max_step_s=1 / 240, precision="double", window_s=0))
        default = engine.run(cases, SimulationSettings())
        runs.append(
            pd.DataFrame({name: getattr(fine, name) for name in ("status", "separation_s", "swing_decay_per_s")})
        )
        runs[-1]["changed"], runs[-1]["error_deg"] = (
            default.status != fine.status,
            default.max_angle_deg - fine.max_angle_deg,
        )
    table = pd.concat(runs)
    error_deg = table.error_deg[(table.status == "stable") & ~table.changed].abs()
    print(
        f"{len(table):,} cases: {table.status.value_counts().to_dict()}, "
        f"{(table.separation_s > 2).sum()} lost after 2 s, "
        f"{(table.swing_decay_per_s < 0.1).sum()} decaying by under 0.1 per second. Peak error: 99% within "
        f"{error_deg.quantile(0.99):.3f}°, {(error_deg > 0.5).sum()} over 0.5°. Labels changed:\n{table[table.changed]}"
    )


def confirm_screening(folder: Path, screened: Path) -> None:
    grid, table = load_grid("activsg2000"), pd.read_csv(screened)
    point, by_name = solve_base(grid), {contingency.name: contingency for contingency in line_end_faults(grid, 0.1)}
    for row in table[table.cct_s > 0].sample(30, random_state=0).itertuples():
        trials = (cleared_after(by_name[row.name], round(1e3 * row.cct_s) + ms) for ms in (-5, 5))
        below, above = (
            reference(folder, grid, Case(point, trial), SimulationSettings(window_s=0))[0] for trial in trials
        )
        print(f"{row.name}: {row.cct_s} s, {row.finding}; {below} 5 ms below, {above} 5 ms above", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--screen", type=Path, help="instead, confirm this result of `dsa screen activsg2000`")
    parser.add_argument("--shortcuts", action="store_true", help="instead, compare the batch engine with itself")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.screen:
        confirm_screening(options.folder, options.screen)
    elif options.shortcuts:
        weigh_shortcuts()
    else:
        compare(options.folder)
