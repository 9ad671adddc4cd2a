"""The cost study: how fast cases are simulated, and what each route to one accuracy costs."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from pydantic import BaseModel, Field

from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.grids.bundled import read_bundled
from dsa.grids.grid import LoadModel
from dsa.grids.study import Study
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.postfault.methods import Method
from dsa.learn.trust.calibration import Risk
from dsa.settings import Settings
from dsa.workflows.bank import Bank, build_bank, method_for
from dsa.workflows.compute import RESULT, Compute, spent_s
from dsa.workflows.routes import GUESSED, MATCHED, SCRATCH, Step, learning_curves
from dsa.workflows.transfer.dear import checks_needed
from dsa.workflows.transfer.target import TransferSettings
from dsa.workflows.transfer.ways import Transfer

KIND, DEAR = "scaling study", "dear"
PROJECTED_CORES = (1_000, 10_000)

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
    label_seconds: float = Field(18.0, gt=0)
    """What a run of your own simulator takes. Another value needs no new measurements."""
    unknown_share: float = Field(1 / 3, gt=0, le=1)
    """Of the capacity, whose controls only that simulator is taken to have."""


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
    cheapest_by_price: dict[str, list[dict[str, Any]]]  # `cheapest_from`, without and with the proof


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
        curves, times = measured["curves"], measured["case_cpu_s"]
        window_share = times["andes"]["window"] / times["andes"]["label"]
        times = times | {DEAR: {"label": settings.label_seconds, "window": settings.label_seconds * window_share}}
        shared = measured["bank_cpu_s"], price, times["batch"]["label"], transfer.test_cases
        direct = {name: steps for name, steps in curves.items() if name not in (GUESSED, MATCHED)}
        costs = {
            engine: offline_costs(direct if engine == "batch" else curves, settings.accuracy, case_cpu_s, *shared)
            for engine, case_cpu_s in times.items()
        }
        by_price = {"model": cheapest_from(costs[DEAR], False), "proven": cheapest_from(costs[DEAR], True)}
        result = CostResult(
            grid=name,
            **coverage.facts,
            seed=seed,
            accuracy=settings.accuracy,
            test_cases=transfer.test_cases,
            price=price,
            measured=measured,
            costs=costs,
            cheapest_by_price=by_price,
            projected=project(measured["throughput"][-1], measured["limits"]),
        )
        folder.write_json(RESULT, result.model_dump())
        return result

    def work() -> None:
        measured = speeds(folder, [*others, recipe], settings.seconds, settings.andes_cases)
        sources = bank or build_bank(folder / "bank", method, seed, compute)
        card = Card(design=method.design(len(coverage.pmu_buses)), coverage=coverage, provenance={})
        job = Transfer(folder, card, sources, method, transfer, Risk(), seed, compute)
        curves = learning_curves(job, recipe, settings.accuracy, settings.unknown_share)
        priced(measured | {"curves": curves, "bank_cpu_s": spent_s(sources.folder)})

    depends_on = {"study": study.digest, "seed": seed, "workers": workers, "bank": bank and str(bank.folder)}
    depends_on |= (
        settings.model_dump(exclude={"label_seconds"})
        | transfer.model_dump(exclude={"checks"})
        | {"learning": method.model_dump()}
    )
    compute.run_job(folder, KIND, depends_on, work, **coverage.facts)
    return priced(folder.read_json(RESULT)["measured"])


def offline_costs(
    curves: Mapping[str, list[Step]],
    accuracy: float,
    case_cpu_s: Mapping[str, float],
    bank_cpu_s: float,
    price: float,
    own_run_s: float = 0.0,
    test_cases: int = 0,
) -> dict[str, Any]:
    """The routes' costs on an engine whose `case_cpu_s` is known for a "label" and a "window".

    A route's proof is its test and its calibration. One that learns on our engine has checks, which serve as both.
    """
    share = curves[SCRATCH][-1]["unstable_share"] / 100
    calibration = math.ceil(Risk().unstable_needed / share)
    routes: dict[str, dict[str, Any]] = {}
    for name, steps in curves.items():
        step = steps[-1]
        simulation_s = step["labels"] * case_cpu_s["label"] + step["windows"] * case_cpu_s["window"]
        own_s = step.get("own_runs", 0) * own_run_s
        hours = (simulation_s + own_s + step["training_cpu_s"]) / 3600
        proof = checks_needed(Risk(), share) if "own_runs" in step else calibration + test_cases
        with_bank = hours + (name != SCRATCH) * bank_cpu_s / 3600
        routes[name] = {
            **step,
            "reached": step["accuracy"] >= accuracy,
            "simulation_cpu_s": simulation_s,
            "own_cpu_s": own_s,
            "core_hours": hours,
            "proof_runs": proof,
            "core_hours_proven": hours + proof * case_cpu_s["label"] / 3600,
            "money": hours * price,
            "core_hours_with_bank": with_bank,
            "money_with_bank": with_bank * price,
        }
    reached = [name for name, route in routes.items() if route["reached"]]
    calibration_hours = calibration * case_cpu_s["label"] / 3600
    return {
        "calibration": {"cases": calibration, "core_hours": calibration_hours, "money": calibration_hours * price},
        "case_cpu_s": dict(case_cpu_s),
        "routes": routes,
        "cheapest": min(reached, key=lambda name: routes[name]["core_hours"], default=None),
        "cheapest_with_bank": min(reached, key=lambda name: routes[name]["core_hours_with_bank"], default=None),
    }


def cheapest_from(costs: Mapping[str, Any], proven: bool) -> list[dict[str, Any]]:
    """As a dear run takes longer, each route that becomes the cheapest, and the seconds a run from which it is."""
    lines = {  # dear runs, and the seconds that do not depend on their price
        name: (
            route["simulation_cpu_s"] / costs["case_cpu_s"]["label"] + proven * route["proof_runs"],
            route["own_cpu_s"] + route["training_cpu_s"],
        )
        for name, route in costs["routes"].items()
        if route["reached"]
    }
    crossings = ((b_s - a_s) / (a - b) for (a, a_s), (b, b_s) in combinations(lines.values(), 2) if a != b)
    starts: dict[str, float] = {}
    for run_s in sorted({0.0, *(seconds for seconds in crossings if seconds > 0)}) if lines else ():
        just_over_s = run_s * (1 + 1e-6) + 1e-12
        starts.setdefault(min(lines, key=lambda name: lines[name][0] * just_over_s + lines[name][1]), run_s)
    return [{"route": name, "from_s": run_s} for name, run_s in starts.items()]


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
