"""The wall time, CPU time and peak memory of each command, small and large, with its start-up.

    python -m benchmarks.commands FOLDER BANK [PATTERN]

Later commands read what earlier ones wrote. With a pattern, only those that match it run.
"""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.usage import DSA, usage
from dsa.data.dataset import Dataset

COMMANDS = """\
--help
check ieee9
check activsg10k
simulate ieee9 --cases 1 --out one
simulate activsg10k --cases 1 --out one-10k
simulate activsg10k --cases 1000 --out many-10k
simulate ieee14 --cases 1000 --out few
simulate ieee14 --cases 100000 --seed 1 --out many
simulate ieee162 --cases 100 --traces --out traced
simulate ieee14 --operating-points 2000 --out points
screen ieee9 --out screen-9
screen ieee162 --out screen-162
train few --out model-few
train many --out model-many
train points --out model-points
tune few --trials 4 --out sweep
evaluate model-many few
evaluate model-few many
transfer ieee14 --budget 300 --bank BANK --out transfer-14
transfer activsg10k --budget 300 --bank BANK --out transfer-10k
transfer --data many --bank BANK --out transfer-data
adapt model-few ieee14 --out adapted
assess model-many events/0.csv
import-records EVENTS --labels labels.csv --out recorded
""".splitlines()
API = """
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
grid = load_grid({!r})
open_engine(grid).run(Study([grid]).cases(0, range({})).cases, SimulationSettings())
"""
EVENTS = 100


def recordings() -> list[str]:
    """The first cases of `few` as CSV files, with their labels."""
    dataset = Dataset("few")
    shard, buses = next(iter(dataset)), dataset.manifest["window"]["pmu_buses"]
    columns = [f"{channel}:{bus}" for channel in ("v_pu", "angle_deg") for bus in buses]
    Path("events").mkdir(exist_ok=True)
    for k, window in enumerate(shard.window[:EVENTS]):
        frames = np.pad(np.hstack(window[:2]), ((30, 2), (0, 0)), mode="edge")
        pd.DataFrame(frames, columns=columns).assign(time_s=np.arange(len(frames)) / 120).to_csv(
            f"events/{k}.csv", index=False
        )
    names = [f"{k}.csv" for k in range(EVENTS)]
    pd.DataFrame({"file": names, "status": shard.rows.status[:EVENTS]}).to_csv("labels.csv", index=False)
    return [f"events/{name}" for name in names]


def show(label: str, *command: str, **environment: str) -> None:
    if re.search(pattern, label):
        used = usage(*command, **environment)
        print(f"| {label} | {used.wall_s:.1f} | {used.cpu_s:.1f} | {used.total_mb / 1e3:.1f} |", flush=True)


if __name__ == "__main__":
    folder, bank, pattern = Path(sys.argv[1]).absolute(), str(Path(sys.argv[2]).absolute()), "".join(sys.argv[3:])
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    print("| Command | Wall s | CPU s | Peak GB |")
    cold = {"DSA_CACHE": str(folder / "cache"), "NUMBA_CACHE_DIR": str(folder / "numba")}
    show("The first run after installing", DSA, "simulate", "ieee9", "--cases", "1", "--out", "first", **cold)
    for line in COMMANDS:
        events = recordings() if re.search("events/|EVENTS", line) and Path("few").exists() else []
        words = [part for word in line.split() for part in {"BANK": [bank], "EVENTS": events}.get(word, [word])]
        show(f"`{line.partition(' --out')[0]}`", DSA, *words)
    for grid, cases in (("ieee9", 1), ("ieee9", 100_000), ("activsg10k", 1), ("activsg10k", 256)):
        show(f"Python API: {grid}, {cases:,} cases", sys.executable, "-c", API.format(grid, cases))
