"""A labeller, with ANDES as the other simulator. Copy it, and put your own simulator in `dsa.simulate`'s place.

python andes_labeller.py GRID.dyr FOLDER
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import dsa

FRAMES_PER_S = 120

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--engine", choices=["andes", "batch"], default="andes")
parser.add_argument("--recordings", action="store_true", help="write NAME.csv for each contingency too")
parser.add_argument("--approximate", action="store_true", help="allow stand-ins for what the engine cannot run")
parser.add_argument("dyr", type=Path)
parser.add_argument("folder", type=Path)
options = parser.parse_args()
folder = options.folder

request = json.loads((folder / "request.json").read_text())
runs = dsa.simulate(
    dsa.load_grid(folder / "case.raw", options.dyr, approximate=options.approximate),
    folder / "contingencies.csv",
    engine=options.engine,
    pmus=request["buses"],
    angle_limit_deg=request["angle_limit_deg"],
    duration_s=None if request["until_settled"] else request["run_s"],
    window_s=request["run_s"] if options.recordings else 0,
)

for shard in runs.dataset if options.recordings else ():
    for name, (v_pu, angle_deg, _) in zip(shard.rows.name, shard.window, strict=True):
        columns = {"time_s": np.arange(len(v_pu)) / FRAMES_PER_S}
        for k, bus in enumerate(request["buses"]):
            columns |= {f"v_pu:{bus}": v_pu[:, k], f"angle_deg:{bus}": angle_deg[:, k]}
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False, float_format="%.5f")

runs.table[["name", "status", "reason"]].to_csv(folder / "labels.csv", index=False)
