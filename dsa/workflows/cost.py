"""The cost study: how fast cases are simulated, and what three routes to one accuracy cost."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from dsa.arrays import Ints
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.grids.bundled import read_bundled
from dsa.grids.grid import LoadModel
from dsa.grids.study import Study, stream_seed
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore
from dsa.learn.core.scores import score_on
from dsa.learn.model import Model
from dsa.learn.postfault.methods import Method
from dsa.learn.trust.calibration import Risk
from dsa.settings import Settings
from dsa.workflows.active import Fit
from dsa.workflows.bank import Bank, build_bank, method_for
from dsa.workflows.compute import RESULT, Compute, spent_s
from dsa.workflows.transfer.target import Learner, TransferSettings

KIND, CURVES = "scaling study", "curves.json"
SCRATCH, TRANSFER, ACTIVE = "From scratch", "Transfer", "Active transfer"
GROWTH = 2**0.5  # from one number of random labels to the next
PROJECTED_CORES = (1_000, 10_000)

# Labels, the short runs that they were chosen among, the training's CPU seconds, and the test's figures by then.
Step = dict[str, Any]
Fits = Iterator[tuple[int, Model, float]]  # labels, the model, and the CPU seconds that it is charged
MeasureSpeeds = Callable[[Folder, list[Recipe], float, int], dict[str, Any]]  # as `cluster.scaling.speeds`


class CostSettings(Settings):
    accuracy: float = Field(98.0, gt=0, le=100)
    """The test accuracy, in percent, whose cost is measured."""
    sizes: tuple[str, ...] = ("ieee39", "activsg2000", "activsg10k")
    """Bundled grids whose throughput is measured beside GRID's."""
    seconds: float = Field(10.0, gt=0, le=600)
    """About how long each throughput is measured for."""
    andes_cases: int = Field(4, ge=1)
    """Cases that ANDES is timed on."""


class CostResult(BaseModel):
    grid: str
    load_model: LoadModel | None
    approximations: list[str]
    warnings: list[str]
    seed: int
    accuracy: float
    test_cases: int
    price: float
    measured: dict[str, Any]  # the speeds, the `learning_curves` and the bank's CPU seconds
    costs: dict[str, dict[str, Any]]  # the `offline_costs` on each engine
    projected: list[dict[str, Any]]


def cost_study(
    study: Study,
    folder: Folder,
    speeds: MeasureSpeeds,
    compute: Compute,
    *,
    workers: int | None = None,
    price: float = 0.05,
    bank: Bank | None = None,
    method: Method | None = None,
    settings: CostSettings = CostSettings(),
    transfer: TransferSettings = TransferSettings(),
    seed: int = 0,
) -> CostResult:
    """`workers` is the most that `speeds` uses. Another `price`, of a core-hour, needs no new measurements."""
    method, recipe, name = method_for(bank, method), Recipe(study, seed), study.grids[0].name
    coverage = Coverage.of_recipe(recipe)
    others = [Recipe(Study([read_bundled(size)]), seed) for size in dict.fromkeys(settings.sizes) if size != name]

    def priced(measured: dict[str, Any]) -> CostResult:
        costs = {
            engine: offline_costs(measured["curves"], settings.accuracy, times, measured["bank_cpu_s"], price)
            for engine, times in measured["case_cpu_s"].items()
        }
        result = CostResult(
            grid=name,
            **coverage.facts,
            seed=seed,
            accuracy=settings.accuracy,
            test_cases=transfer.test_cases,
            price=price,
            measured=measured,
            costs=costs,
            projected=project(measured["throughput"][-1], measured["limits"]),
        )
        folder.write_json(RESULT, result.model_dump())
        return result

    def work() -> None:
        measured = speeds(folder, [*others, recipe], settings.seconds, settings.andes_cases)
        sources = bank or build_bank(folder / "bank", method, seed, compute)
        if not folder.exists(CURVES):
            card, sets = Card(design=method.design(len(coverage.pmu_buses)), coverage=coverage, provenance={}), []
            for use, count in (("learning", transfer.pool_size), ("test", transfer.test_cases)):
                store = ExampleStore(folder / use, Recipe(study, stream_seed(seed, use)), card.reader)
                sets.append(compute.gather(folder, f"Simulating the {use} cases", store, np.arange(count)))
                sets[-1].require_both_classes(f"the {use} cases")
            learner = Learner(sources, method, transfer, card, seed)
            curves = partial(learning_curves, learner, sets[0], sets[1], settings.accuracy)
            compute.train(folder, "Measuring learning curves", lambda: folder.write_json(CURVES, curves()))
        bank_cpu_s = spent_s(sources.folder)
        priced(measured | {"curves": folder.read_json(CURVES), "bank_cpu_s": bank_cpu_s})

    depends_on = {"study": study.digest, "seed": seed, "workers": workers, "bank": bank and str(bank.folder)}
    depends_on |= settings.model_dump() | transfer.model_dump() | {"learning": method.model_dump()}
    compute.run_job(folder, KIND, depends_on, work, **coverage.facts)
    return priced(folder.read_json(RESULT)["measured"])


def learning_curves(learner: Learner, cases: Examples, test: Examples, accuracy: float) -> dict[str, list[Step]]:
    """Each route's steps, up to the first that reaches the accuracy or the last that its labels allow.

    `cases` are all labelled already, and their ids are their positions. A route is charged for those that it looks at.
    """
    first, order = learner.settings.first_batch, np.random.default_rng(learner.seed).permutation(len(cases))
    initial = learner.initial_network(cases[order])
    cases, test = cases.encoded(initial.encode), test.encoded(initial.encode)
    drawn, began_s = cases[order], time.process_time()
    tuned = partial(learner.fine_tuned, initial, learner.chosen(learner.rank_sources(initial, drawn[:first])))
    choosing_s = time.process_time() - began_s

    def follow(fits: Fits, windows: int, before_s: float) -> list[Step]:
        steps: list[Step] = []
        for labels, model, cpu_s in fits:
            figures = score_on(model.network, test).model_dump()
            # The first labels are drawn at random, and need no windows.
            spent = {"labels": labels, "windows": windows if steps else 0, "training_cpu_s": before_s + cpu_s}
            steps.append(spent | {key: figures[key] for key in ("accuracy", "unstable_recall", "unstable_share")})
            if figures["accuracy"] >= accuracy:
                break
        return steps

    with TemporaryDirectory() as rounds:  # a round that was kept from an earlier run would cost nothing
        active = learner.active_learning(Folder(rounds), drawn, order[:first], lambda _, ids: cases[ids], tuned)
        return {
            SCRATCH: follow(_at_random(partial(learner.from_scratch, initial), drawn, first), 0, 0.0),
            TRANSFER: follow(_at_random(tuned, drawn, first), 0, choosing_s),
            ACTIVE: follow(_timed(active.steps(LocalPool())), len(drawn), choosing_s),
        }


def _at_random(fit: Fit, drawn: Examples, first: int) -> Fits:
    """Only the last fit is charged, as if the number of labels needed had been known."""
    labels = 0
    while labels < len(drawn):
        labels, began_s = min(max(round(labels * GROWTH), first), len(drawn)), time.process_time()
        model = fit(drawn[:labels])
        yield labels, model, time.process_time() - began_s


def _timed(rounds: Iterable[tuple[Ints, Model]]) -> Fits:
    """Every round so far is charged, and nothing that the caller does between them."""
    spent_s, began_s = 0.0, time.process_time()
    for asked, model in rounds:
        spent_s += time.process_time() - began_s
        yield len(asked), model, spent_s
        began_s = time.process_time()


def offline_costs(
    curves: Mapping[str, list[Step]], accuracy: float, case_cpu_s: Mapping[str, float], bank_cpu_s: float, price: float
) -> dict[str, Any]:
    """The routes' costs on an engine whose `case_cpu_s` is known for a "label" and a "window"."""
    routes: dict[str, dict[str, Any]] = {}
    for name, steps in curves.items():
        step = steps[-1]
        simulation_s = step["labels"] * case_cpu_s["label"] + step["windows"] * case_cpu_s["window"]
        hours = (simulation_s + step["training_cpu_s"]) / 3600
        with_bank = hours + (name != SCRATCH) * bank_cpu_s / 3600
        routes[name] = {
            **step,
            "reached": step["accuracy"] >= accuracy,
            "simulation_cpu_s": simulation_s,
            "core_hours": hours,
            "money": hours * price,
            "core_hours_with_bank": with_bank,
            "money_with_bank": with_bank * price,
        }
    reached = [name for name, route in routes.items() if route["reached"]]
    calibration = math.ceil(100 * Risk().unstable_needed / curves[SCRATCH][-1]["unstable_share"])
    calibration_hours = calibration * case_cpu_s["label"] / 3600
    return {
        "calibration": {"cases": calibration, "core_hours": calibration_hours, "money": calibration_hours * price},
        "case_cpu_s": dict(case_cpu_s),
        "routes": routes,
        "cheapest": min(reached, key=lambda name: routes[name]["core_hours"], default=None),
        "cheapest_with_bank": min(reached, key=lambda name: routes[name]["core_hours_with_bank"], default=None),
    }


def project(measured: Mapping[str, Any], limit: Mapping[str, float]) -> list[dict[str, Any]]:
    """From a `throughput` at the most workers: the rate that many cores would reach, and what would bind."""
    rows = []
    for cores in PROJECTED_CORES:
        ceilings = {
            "simulation": cores * measured["cases_per_s"] / measured["workers"],
            "dispatch": limit["dispatch_cases_per_s"],
            "storage": limit["storage_bytes_per_s"] / measured["case_bytes"],
        }
        bound_by = min(ceilings, key=ceilings.__getitem__)
        unstored = min(ceilings["simulation"], ceilings["dispatch"])
        rows.append(
            {
                "cores": cores,
                "cases_per_s": ceilings[bound_by],
                "efficiency": ceilings[bound_by] / ceilings["simulation"],
                "bound_by": bound_by,
                "cases_per_s_given_storage": unstored,
                "storage_needed_bytes_per_s": unstored * measured["case_bytes"],
            }
        )
    return rows
