"""The accuracy of `dsa transfer` under the evaluation protocol, as the mean and standard deviation over seeds.

python -m benchmarks.transfer FOLDER BANK GRID [--dyr FILE] [--seeds 101 102 ...]

It runs the job's own code without Ray, by the bank's method. Calibration leaves these figures as they are, so it gets
a token number of cases.
"""

from pathlib import Path
from typing import Annotated

import cyclopts
import numpy as np

from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.learn.trust.calibration import Risk
from dsa.workflows.bank import Bank
from dsa.workflows.target import TransferSettings
from dsa.workflows.transfer import transfer
from jobs.common.options import StudyOptions

COLUMNS = ("accuracy", "missed", "false_alarms", "unstable_recall")


def main(
    folder: Path,
    bank: Path,
    grid: str,
    *,
    seeds: Annotated[tuple[int, ...], cyclopts.Parameter(consume_multiple=True)] = (101, 102, 103, 104, 105),
    plan: Annotated[TransferSettings, cyclopts.Parameter(name="*")] = TransferSettings(),
    options: StudyOptions = StudyOptions(mix="standard"),
) -> None:
    sources, study, risk, results = Bank(bank), options.study(grid), Risk(calibration_cases=32), []
    for seed in seeds:
        out = Folder(folder / str(seed))
        results.append(transfer(Recipe(study, seed), out, bank=sources, settings=plan, risk=risk).model_dump())
        print(f"Seed {seed}: {results[-1]['accuracy']:.2f}% from {results[-1]['source']}", flush=True)
    rows = {}
    for result in results:
        named = {f"{point['labels']} labels": point for point in result["curve"] if point["labels"] % 100 == 0}
        for name, figures in (named | result["baselines"] | result["hard_cases"]).items():
            rows.setdefault(name, []).append(figures)
    print(f"Mix {study.mix.digest}; {np.mean([result['unstable_share'] for result in results]):.1f}% unstable")
    for name, runs in rows.items():
        keys = [key for key in (*COLUMNS, "cases", "median_warning_s") if key in runs[0]]
        values = {key: [run[key] for run in runs if run[key] is not None] or [np.nan] for key in keys}
        print(f"{name}: " + ", ".join(f"{key} {np.mean(x):.2f} ± {np.std(x):.2f}" for key, x in values.items()))


if __name__ == "__main__":
    cyclopts.run(main)
