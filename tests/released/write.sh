#!/usr/bin/env bash
# How 0.1.0.tar.xz was written, by commit de36f64. It is a record of that release: never write it with later code.
set -euo pipefail
mkdir /tmp/gridsa-0.1.0  # results record their paths, so this one says nothing of the machine
cd /tmp/gridsa-0.1.0
quick=(--miss-rate 50 --confidence 70 --width 8 --workers 1)

dsa simulate ieee9 --cases 80 --cases-per-point 1 --out faults
printf 'name,fault_bus,duration_s,trip_from,trip_to\nbrief,7,0.05,7,8\nlong,7,0.34,7,8\n' > list.csv
dsa simulate ieee9 --operating-points 128 --contingencies list.csv --out points
dsa screen ieee9 --contingencies list.csv --out screen

printf 'name,fault_bus,duration_s,trip_from,trip_to\nbrief,7,0.05,7,8\nlong,7,0.45,7,8\n' > events.csv
dsa simulate ieee9 --contingencies events.csv --out events
python - <<'PYTHON'
import numpy as np
import pandas as pd
from dsa.data.dataset import Dataset

(shard,) = Dataset("events")
names = [f"{channel}:{bus}" for channel in ("v_pu", "angle_deg", "frequency_deviation_hz") for bus in (1, 2, 3)]
for name, window in zip(shard.rows.name, shard.window):
    frames = window.transpose(1, 0, 2).reshape(-1, len(names))
    frames = np.r_[[frames[0]] * 12, frames]
    pd.DataFrame(frames, np.arange(len(frames)) / 120, names).to_csv(f"{name}.csv", index_label="time_s")
shard.rows[["name", "status"]].rename(columns={"name": "file"}).to_csv("labels.csv", index=False)
PYTHON
dsa import-records brief.csv long.csv --labels labels.csv --out records
rm -r events events.csv

dsa train points --epochs 1 "${quick[@]}" --out prefault-model
dsa build-source-bank --bank-scale 0.01 --variants 1 --seed 4 --width 8 --workers 1 --out bank
# With these sizes and defects, the model also stores what it knows of drift and of blind spots.
dsa transfer ieee9 --bank bank --budget 20 --candidates 20 --test-cases 20 --calibration-cases 96 --missing-pmus 30 \
  "${quick[@]}" --out transfer

mkdir scores
dsa evaluate transfer/model faults --json > scores/faults.json
dsa evaluate transfer/model records --json > scores/records.json
dsa evaluate prefault-model points --json > scores/points.json
dsa assess transfer/model brief.csv --json > scores/brief.json
dsa assess transfer/model long.csv --json > scores/long.json
python - <<'PYTHON'
import json
from pathlib import Path

import numpy as np
import pandas as pd
from dsa.learn.model import load_model

points, model = pd.read_parquet("points").drop(columns="window"), load_model("prefault-model")
verdicts = model.assess(model.features(points), None).verdict
points.groupby(verdicts).head(4).to_csv("points.csv", index=False)
windows = np.stack(pd.read_parquet("faults").window).reshape(80, 3, -1, 3)
gapped = np.where(np.arange(3) == 2, np.nan, windows).astype(np.float32)
scores = {}
for name in ("transfer/model", "bank/sources/ieee9/model", "bank/sources/pooled/model"):
    found = load_model(name).assess_windows(np.r_[windows, gapped])
    scores[name] = {field: getattr(found, field).tolist() for field in ("logit", "novelty", "verdict")}
Path("scores/windows.json").write_text(json.dumps(scores))
PYTHON
dsa assess prefault-model points.csv --json > scores/table.json
dsa assess prefault-model points.csv --grid ieee9 --contingencies list.csv --json > scores/simulated.json
tar --create --xz --sort=name --owner=0 --group=0 --numeric-owner --file ../0.1.0.tar.xz -- *
