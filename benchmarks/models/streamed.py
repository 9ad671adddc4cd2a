"""What `dsa watch` says of a dataset's cases as `dsa replay` streams them.

python -m benchmarks.models.streamed MODEL DATASET [OPTION ...]

The options describe the PMUs, and go to `replay`.
"""

import json
import math
import subprocess
import sys
from collections import Counter
from datetime import datetime

from benchmarks.usage import DSA
from dsa.data.dataset import Dataset
from dsa.online.c37118.replay import JUMP_S, LEAD_S
from dsa.pmu.defects import LATEST_ONSET_S
from dsa.pmu.window import seconds_in

ADDRESS = "127.0.0.1:4712"


def watched(model, dataset, options):
    """The lines of `watch`, until the stream ends."""
    replay = [DSA, "replay", dataset, f"--listen={ADDRESS}", "--speed=1000", *options]
    watch = [DSA, "watch", model, f"--pdc={ADDRESS}", "--listen=127.0.0.1:0"]
    with subprocess.Popen(replay, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        watcher, lines = subprocess.Popen(watch, stdout=subprocess.PIPE), []
        for line in map(json.loads, watcher.stdout):
            if line.get("state") == "dead" and any(earlier["type"] == "event" for earlier in lines):
                break
            lines.append(line)
        watcher.terminate()
    return lines


if __name__ == "__main__":
    model, dataset, *options = sys.argv[1:]
    rows, window_s = Dataset(dataset).rows(), seconds_in(next(iter(Dataset(dataset))).window.shape[2])
    lines, period_s = watched(model, dataset, options), math.ceil(LEAD_S + window_s + LATEST_ONSET_S) + JUMP_S
    began_s = next(datetime.fromisoformat(line["time"]).timestamp() for line in lines if line.get("state") == "live")
    told = [[] for _ in range(len(rows))]
    for line in lines:
        if line["type"] == "verdict":
            told[round((line["time_s"] - LEAD_S - began_s) / period_s)].append(line)
    tally = Counter()
    for row, verdicts in zip(rows.itertuples(), told, strict=True):
        words = [line["verdict"] for line in verdicts] or ["no event"]
        gravest = ("unstable",) if row.status == "stable" else ("stable", "unstable")
        tally[row.status, next((word for word in gravest if word in words), words[-1])] += 1
        if len(rows) <= 20:
            print(row.name, row.status, [(line["verdict"], line["after_s"]) for line in verdicts])
    for (status, verdict), count in sorted(tally.items()):
        print(f"{count} {status} cases were called: {verdict}")
