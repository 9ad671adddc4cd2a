"""Accuracy and the bound on missed instability, with ideal and with real PMUs.

    python benchmarks/calibration.py GRID BANK WORK conditions|repeats|streamed|plant

Each condition is a whole `dsa transfer`, kept under WORK. They share their simulations, which take 6 GB on activsg2000.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.stats import binomtest

from dsa.data.dataset import Dataset
from dsa.data.shard import Shard
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.load import load_grid
from dsa.grids.study import Study, stream_seed
from dsa.learn.core.examples import joined
from dsa.learn.metrics import evaluate
from dsa.learn.postfault.examples import from_shard
from dsa.learn.trust.calibration import Risk, draw_calibration
from dsa.online.assessor import Assessor
from dsa.online.c37118.decoder import Decoder
from dsa.online.c37118.frames import CONFIGURATION, Splitter
from dsa.online.c37118.replay import Stream
from dsa.pmu.defects import Defects
from dsa.workflows.bank import Bank
from dsa.workflows.compute import Compute
from dsa.workflows.target import TransferSettings
from dsa.workflows.transfer import transfer

SEED, FRESH_CASES, CURVE_CASES = 7, 10_000, 3000
FIELD = Defects(tve=1, missing_pmus=20, frame_rate=60)
CURVE = [
    *(FIELD.model_copy(update={"missing_pmus": missing}) for missing in (50.0, 75.0, 90.0)),
    FIELD.model_copy(update={"pmu_class": "M", "frame_rate": 30, "dropped_frames": 2.0}),
]


class KeepingPool(LocalPool):
    """Simulates each case once, whatever is made of it."""

    def run(self, recipe, case_ids, then):
        folder = work / f"cases-{recipe.seed}-{recipe.settings.duration_s}"
        if recipe.settings.traces:
            yield from super().run(recipe, case_ids, then)
            return
        write_dataset(simulator, folder, recipe, np.asarray(case_ids))
        dataset = Dataset(folder)
        for name in dataset.shard_names:
            if (wanted := np.isin(dataset.shard_rows(name, ["case_id"]).case_id, case_ids)).any():
                shard = dataset.shard(name)
                yield then(shard if wanted.all() else Shard(shard.rows[wanted].reset_index(), shard.window[wanted]))


def transferred(defects):
    """The model and its test figures."""
    plan = (
        TransferSettings(test_cases=CURVE_CASES, candidates=2000)
        if defects in CURVE
        else TransferSettings(test_cases=FRESH_CASES)
    )
    folder = work / "models" / str(defects).replace("%", "").replace(" ", "-").replace(",", "")
    compute = Compute()
    compute.pool = KeepingPool()
    result = transfer(Recipe(study, SEED), folder, bank=bank, settings=plan, defects=defects, compute=compute)
    return result.model, result


def fresh(then, count=FRESH_CASES):
    return KeepingPool().run(Recipe(study, stream_seed(SEED, "test")), np.arange(count), then)


def show(name, figures):
    unstable = figures.verdicts["unstable"]
    print(
        f"| {name} | {figures.cases:,} | {figures.accuracy:.2f} | {figures.unstable_recall:.2f} | "
        f"{figures.unstable_cleared:.2f} ({unstable['stable']} of {sum(unstable.values()):,}) | "
        f"{figures.uncertain:.2f} |",
        flush=True,
    )


def conditions():
    print("| PMUs | Cases | Accuracy | Unstable recall | Unstable called stable | Uncertain |")
    for defects in (Defects(), FIELD, *CURVE):
        show(defects, transferred(defects)[1])


def plant():
    """Each unstable case loses the PMU at its own critical unit's bus, which is far worse than losing one at random."""
    model, _ = transferred(FIELD)
    column = {name: k for k, bus in enumerate(study.measured_numbers) for name in model.card.coverage.generators[bus]}
    names = study.grids[0].buses.name[study.measured[0]]
    # The bundled synthetic grids name a plant's buses alike, but for a last number.
    plants = np.unique([name.rpartition(" ")[0] or name for name in names], return_inverse=True)[1]

    def blinded(group, shard):
        window = shard.window.copy()
        for case, units in zip(window, shard.rows.critical_machines, strict=True):
            if units:
                case[:, :, group == group[column[units.split()[0]]]] = np.nan
        return from_shard(model.features, replace(shard, window=window), FIELD)

    for name, group in {"Critical unit's PMU lost": np.arange(len(names)), "Its whole plant's lost": plants}.items():
        show(name, evaluate(model, joined(fresh(partial(blinded, group), CURVE_CASES))))


def repeats(count=20):
    """Fresh calibrations of one model, each judged on the same many independent cases."""
    model, _ = transferred(Defects())

    def label(stream, ids):
        return joined(simulator.run(Recipe(study, stream_seed(SEED, stream)), ids, partial(from_shard, model.features)))

    test = label("truth", np.arange(20_000) * study.cases_per_point)
    cleared = []
    for k in range(count):
        held_out = draw_calibration(partial(label, f"repeat {k}"), study.cases_per_point, Risk())
        cleared.append(evaluate(model.calibrated(held_out), test).unstable_cleared)
    print(f"Percent of {test.unstable.sum():,} unstable cases called stable:", np.sort(cleared).round(2))


def streamed():
    """Every unstable test case through frames, decoder, trigger and assessor. An undetected event is a miss."""
    for defects in (Defects(), FIELD):
        model, _ = transferred(defects)
        tally = sum(fresh(partial(_stream_unstable, model, defects)), Counter())
        missed, cases = tally["stable"] + tally["undetected"], tally["cases"]
        high = 100 * binomtest(missed, cases).proportion_ci().high
        print(f"{defects}: {100 * missed / cases:.2f}% missed (at most {high:.2f}%); {dict(tally)}", flush=True)


def _stream_unstable(model, defects, shard):
    buses = model.card.coverage.pmu_buses
    stream, unstable = Stream(buses, model.card.coverage.frequency_hz, defects), shard.rows.status != "stable"
    decoder = Decoder(next(Splitter().feed(stream.configuration())).parsed(CONFIGURATION), None, buses)
    measured = from_shard(model.features, shard, defects)[unstable.to_numpy()]
    offline = model.assess(measured.features, measured.dips).verdict
    tally = Counter()
    critical = [units.partition(" ")[0] for units in shard.rows.critical_machines[unstable]]
    for window, expected, unit in zip(shard.window[unstable], offline, critical, strict=True):
        assessor, frames = Assessor(model, defects.frame_rate), Splitter().feed(b"".join(stream.cases([window], 0)))
        reports = [report for frame in frames for report in assessor.push(*decoder.decode(frame))]
        judged = [report for report in reports if report.get("pmus") is not None]
        verdict = judged[0]["verdict"].value if judged else "undetected"
        named = bool(judged) and unit in judged[0]["generators_at_risk"]
        tally.update({"cases": 1, verdict: 1, "as offline": verdict == expected, "critical unit named": named})
    return tally


if __name__ == "__main__":
    torch.set_num_threads(1)
    study, bank, work, simulator = Study([load_grid(sys.argv[1])]), Bank(sys.argv[2]), Folder(sys.argv[3]), LocalPool()
    for part in sys.argv[4:]:
        {"conditions": conditions, "plant": plant, "repeats": repeats, "streamed": streamed}[part]()
