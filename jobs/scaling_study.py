#!/usr/bin/env python3
"""`dsa scaling-study`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import ray
from cyclopts import Parameter, validators
from pydantic import Field

from cluster import scaling
from cluster.pool import SimulationPool
from dsa.data.claim import claim
from dsa.data.simulate import Recipe, WindowRecipe
from dsa.data.storage import Folder
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study, stream_seed
from dsa.learn.core.examples import gather
from dsa.learn.postfault.methods import Method
from dsa.report.scaling import advice, scaling_report
from dsa.settings import Settings
from dsa.sim.engine import SimulationSettings
from dsa.workflows.bank import Bank, build_bank
from dsa.workflows.compute import Compute, read_costs
from dsa.workflows.cost import Routes, offline_costs
from dsa.workflows.transfer import TransferPlan
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import Learning
from jobs.options import Job, StudyOptions, basis

KIND, FORMAT_VERSION = "scaling study", 1
CURVES = "curves.json"


class Extent(Settings):
    accuracy: float = Field(98.0, gt=0, le=100)
    """The test accuracy, in percent, whose cost is measured."""
    sizes: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ("ieee39", "activsg2000", "activsg10k")
    """Bundled grids whose throughput is measured beside GRID's."""
    seconds: float = Field(10.0, gt=0, le=600)
    """About how long each throughput is measured for."""
    andes_cases: int = Field(4, ge=1)
    """Cases that ANDES is timed on."""


def scaling_study(
    *grid: str,
    price: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 0.05,
    bank: str | None = None,
    extent: Annotated[Extent, Parameter(name="*")] = Extent(),
    plan: Annotated[TransferPlan, Parameter(name="*")] = TransferPlan(),
    learning: Learning = Learning(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Measure throughput, parallel efficiency and offline cost, and project them to more cores.

    Parameters
    ----------
    grid
        A bundled name or a case file. Several are cases of one grid, such as its seasons.
    price
        Of a core-hour, in your currency. Another price needs no new measurements.
    bank
        A bank from `dsa build-source-bank`. By default, one is built inside the output folder.
    """
    study, sources = options.study(*grid), Bank(lasting_folder(bank)) if bank else None
    method = learning.chosen(sources.method if sources else None)
    others = [Study([read_bundled(name)]) for name in dict.fromkeys(extent.sizes) if name not in grid]
    folder = job.folder(f"{Path(grid[0]).stem}-scaling")
    settings = {
        "study": study.digest,
        "seed": job.seed,
        "workers": job.workers,
        "bank": sources and str(sources.folder),
    }
    settings |= extent.model_dump() | plan.model_dump() | {"learning": method.model_dump()}
    facts = Recipe(study, job.seed).facts
    with claim(folder, KIND, FORMAT_VERSION, settings, finished=partial(folder.exists, "result.json"), **facts):
        with learning.compute(job, folder) as compute:
            work = _Measurements(folder, study, extent, job.seed)
            workers = job.workers or max(1, int(ray.cluster_resources().get("CPU", 0)))
            measured = work.speeds(others, workers)
            sources = sources or build_bank(folder / "bank", method, job.seed, compute)
            measured["curves"] = work.curves(compute, sources, method, plan)
        measured["bank_cpu_s"] = sum(stage["cpu_s"] for stage in read_costs(sources.folder).values())
        own = [row for row in measured["throughput"] if row["grid"] == study.grids[0].name]
        result: dict[str, Any] = {
            "grid": study.grids[0].name,
            **facts,
            "seed": job.seed,
            "accuracy": extent.accuracy,
            "test_cases": plan.test_cases,
            "price": price,
            "measured": measured,
            "costs": {
                engine: offline_costs(measured["curves"], extent.accuracy, times, measured["bank_cpu_s"], price)
                for engine, times in measured["case_cpu_s"].items()
            },
            "projected": scaling.project(own[-1], measured["limits"]),
        }
        folder.write_json("result.json", result)
        report = folder.write_unless_edited("report.html", scaling_report(result).encode())
    lines = [f"Measured: {row['cases_per_s']:,.0f} cases a second with --workers {row['workers']}" for row in own]
    for row in result["projected"]:
        lines.append(f"Projected: {row['cases_per_s']:,.0f} on {row['cores']:,} cores, bound by {row['bound_by']}")
    lines += [*advice(result), *basis(facts), f"Report: {folder / report}"]
    return job.result(result | {"out": str(folder)}, "\n".join(lines))


@dataclass(frozen=True)
class _Measurements:
    """Each is stored as it is made, so that the job resumes."""

    folder: Folder
    study: Study
    extent: Extent
    seed: int

    def speeds(self, others: list[Study], most: int) -> dict[str, Any]:
        scratch, seconds = self.folder / "scratch", self.extent.seconds
        recipes = [Recipe(study, self.seed) for study in (*others, self.study)]
        by_grid: list[list[dict[str, Any]]] = [[] for _ in recipes]
        for workers in scaling.worker_counts(most):
            with SimulationPool(workers) as pool:
                for number, (recipe, rows) in enumerate(zip(recipes, by_grid, strict=True)):
                    measure = partial(scaling.throughput, pool, workers, recipe, scratch, seconds)
                    row = self._kept(f"throughput of grid {number + 1} with {workers} workers", measure)
                    alone = (rows[0] if rows else row)["cases_per_s"]
                    rows.append(row | {"efficiency": row["cases_per_s"] / (workers * alone)})
        limits = self._kept("dispatch and storage", partial(scaling.limits, most, recipes[-1], scratch, seconds))
        case_cpu_s: dict[str, dict[str, float]] = {"batch": {}, "andes": {}}
        with SimulationPool(1) as pool:
            for engine, times in case_cpu_s.items():
                labelled = Recipe(self.study, self.seed, SimulationSettings.model_validate({"engine": engine}))
                for run, recipe in {"label": labelled, "window": WindowRecipe.of(labelled)}.items():
                    cases = self.extent.andes_cases if engine == "andes" else recipe.batch_size
                    times[run] = self._kept(f"a {run} on {engine}", partial(scaling.case_cpu_s, pool, recipe, cases))
        return {"throughput": [row for rows in by_grid for row in rows], "limits": limits, "case_cpu_s": case_cpu_s}

    def curves(self, compute: Compute, bank: Bank, method: Method, plan: TransferPlan) -> Any:
        if not self.folder.exists(CURVES):
            pmus, sets = len(self.study.measured_numbers), []
            for name, count in (("learning", max(plan.candidates, plan.budget)), ("test", plan.test_cases)):
                recipe = Recipe(self.study, stream_seed(self.seed, name))
                cases = partial(gather, recipe=recipe, inputs=method.design(pmus).inputs, folder=self.folder / name)
                with compute.progress(f"Simulating the {name} cases") as on_progress:
                    sets.append(cases(compute.pool, np.arange(count), on_progress=on_progress))
                sets[-1].require_both_classes(f"the {name} cases")
            routes = Routes(bank, method, plan, sets[0], sets[1], pmus, self.extent.accuracy, self.seed)
            print("Measuring learning curves", file=sys.stderr)
            compute.train(lambda: self.folder.write_json(CURVES, routes.curves()), self.folder)
        return self.folder.read_json(CURVES)

    def _kept(self, name: str, measure: Callable[[], Any]) -> Any:
        file = f"measurements/{name.replace(' ', '-')}.json"
        if not self.folder.exists(file):
            print(f"Measuring {name}", file=sys.stderr)
            self.folder.write_json(file, measure())
        return self.folder.read_json(file)


if __name__ == "__main__":
    run_script(__file__)
