"""The figures of docs/accuracy.md: `python -m benchmarks.models.prefault speed|accuracy|active FOLDER`.

FOLDER keeps the datasets and models, so a second run goes on from the first. `speed` needs it to be new.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from dsa.data.simulate import LocalPool, no_progress
from dsa.data.storage import Folder
from dsa.papers import Figures
from dsa.papers.contrastive import CONTRASTIVE, CROSS_ENTROPY, Reproduction, Size
from dsa.papers.experiments import TARGETS, Experiments, paper_recipe

ANDES_RUNS = 10
SCORES = ("accuracy", "unstable_recall", "stable_recall")


def speed(work: Reproduction, repeats: range) -> None:
    from benchmarks.plain_andes import cpu_s_per_run
    from benchmarks.speed import with_machines_only

    if work.experiments.folder.exists("data/paper-learning/_manifest.json"):
        raise SystemExit(f"{work.experiments.folder} already holds the points that were to be timed")
    began_s = time.process_time()
    work.simulate(LocalPool(), no_progress, ("paper",))
    ours_s = time.process_time() - began_s
    tables = [work.experiments.table("paper", use) for use in ("learning", "test")]
    points, runs = sum(map(len, tables)), sum(table.simulations.sum() for table in tables)
    print(f"{points:,} points, {runs:,} simulations, power flows and files: {ours_s:.0f} CPU s", flush=True)
    study = paper_recipe("paper", "learning", work.experiments.seed).study
    ids = np.random.default_rng(0).integers(points * study.cases_per_point, size=ANDES_RUNS)
    theirs = cpu_s_per_run(with_machines_only(study.grids[0]), study.cases(0, ids).cases)
    print(f"1,000 runs of plain ANDES, from {ANDES_RUNS}: {1000 * theirs.stopped_s:.0f} CPU s with its early stop")


def accuracy(work: Reproduction, repeats: range) -> None:
    work.simulate(LocalPool(), no_progress, ("paper",))
    methods = {
        "default, 40:1": {"imbalance": 40},
        "default, natural mix": {},
        "paper's method, 40:1": CONTRASTIVE | {"imbalance": 40},
        "class-weighted CNN, 40:1": CROSS_ENTROPY | {"imbalance": 40, "balance": 1.0},
        "cross-entropy CNN, 40:1": CROSS_ENTROPY | {"imbalance": 40},
        "paper's method, natural mix": CONTRASTIVE,
    }
    print(
        f"{(~work.experiments.table('paper', 'test').secure).sum()} of {work.size.test_points} test points are insecure"
    )
    for name, settings in methods.items():
        runs = [work.experiments.tested(work.fit(repeat=repeat, **settings)) for repeat in repeats]
        print(name, *(spread(runs, key) for key in SCORES), flush=True)


def active(work: Reproduction, repeats: range) -> None:
    work.simulate(LocalPool(), no_progress, ("source", *TARGETS))
    for method in ("default", "paper"):
        for target in TARGETS:
            runs = [work.active(target, method, repeat) for repeat in repeats]
            print(f"{target}, {method}: before, {spread([run['before'] for run in runs], 'accuracy')}")
            for name, labels in product(("queried", "random"), (work.size.budget // 2, work.size.budget)):
                points = [next(p for p in run["curves"][name] if p["labels"] == labels) for run in runs]
                print(f"  {labels} {name}:", *(spread(points, key) for key in (*SCORES, "simulations")))
            print(f"  trained on every target point: {spread([run['full'] for run in runs], 'accuracy')}")
            gaps = [run["full"]["accuracy"] - run["curves"]["queried"][-1]["accuracy"] for run in runs]
            gains = [min(p["accuracy"] for p in run["curves"]["queried"]) - run["before"]["accuracy"] for run in runs]
            print(f"  queries end short of it by {np.round(gaps, 2)}; their worst round gains {np.round(gains, 2)}")
            for name in ("queried", "random"):
                print(f"  {name}, to come within a point: {costs([run['reached'][name] for run in runs])}")
            print(f"  random, to match the queries: {costs([run['matched'] for run in runs])}")
            most = [run["curves"]["random"][-1] for run in runs]
            print(f"  random, at the most that was tried: {costs(most)} {spread(most, 'accuracy')}", flush=True)


def costs(points: Sequence[Figures | None]) -> str:
    return ", ".join(f"{p['labels']} ({p['simulations']} simulations)" if p else "never" for p in points)


def spread(runs: Sequence[Figures], key: str) -> str:
    values = np.array([run[key] for run in runs])
    return f"{key} {values.mean():.2f} ({values.min():.2f} to {values.max():.2f});"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, active)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--data-seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    experiments = Experiments(Folder(arguments.folder), arguments.data_seed)
    parts[arguments.part](Reproduction(experiments, Size()), range(arguments.seeds))
