#!/usr/bin/env python3
"""`dsa reproduce`."""

import sys
from functools import partial
from typing import Annotated, Literal

import torch
from cyclopts import Parameter

from dsa.data.claim import claim
from dsa.data.provenance import study_inputs
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.learn.postfault.methods import PaperMethod
from jobs.cli import run_script
from jobs.learning import Learning
from jobs.options import Job
from jobs.pools import simulation_pool
from jobs.progress import progress_bar

KIND, FORMAT_VERSION = "reproduction", 1
RESULT, REPORT = "result.json", "report.html"
POINT_COST_S = 0.01


def reproduce(
    paper: Literal["transfer", "contrastive"],
    /,
    *,
    quick: bool = False,
    grid: str | None = None,
    method: Annotated[PaperMethod, Parameter(name="paper", group="The transfer paper's method")] = PaperMethod(),
    job: Job = Job(),
) -> str:
    """Regenerate a paper's tables and figures, beside its published numbers.

    Parameters
    ----------
    paper
        Which one.
    quick
        Run at a small size, which shows that everything works and little else.
    grid
        The transfer paper's target: by default activsg2000, or ieee118 with `--quick`.
    """
    torch.set_num_threads(1)  # the networks are small
    folder = job.folder(f"{paper}-reproduction")
    given = method.model_dump(exclude_unset=True)
    if paper == "contrastive" and (grid or given):
        raise InputError("--grid and the --paper options belong to `dsa reproduce transfer`")
    study = Study([load_grid(grid or ("ieee118" if quick else "activsg2000"))]) if paper == "transfer" else None
    settings = {"paper": paper, "quick": quick, "seed": job.seed} | ({"study": study.digest, **given} if study else {})
    inputs = study_inputs(study) if study else None
    with claim(folder, KIND, FORMAT_VERSION, settings, finished=partial(folder.exists, RESULT), inputs=inputs):
        page = _transfer(folder, quick, job, study, method) if study else _contrastive(folder, quick, job)
        report = folder.write_unless_edited(REPORT, page.encode())
    places = {"out": str(folder), "report": str(folder / report)}
    return job.result(folder.read_json(RESULT) | places, f"Report: {places['report']}")


def _transfer(folder: Folder, quick: bool, job: Job, study: Study, method: PaperMethod) -> str:
    """Writes the result, and returns its report."""
    from dsa.papers.transfer import QUICK_METHOD, QUICK_SIZES, Reproduction, Sizes
    from dsa.papers.transfer_report import reproduction_report

    if not folder.exists(RESULT):
        method = QUICK_METHOD.model_copy(update=method.model_dump(exclude_unset=True)) if quick else method
        work = Reproduction(folder, study, method, QUICK_SIZES if quick else Sizes(), job.seed)
        with Learning().compute(job, folder) as compute:
            folder.write_json(RESULT, work.run(compute))
    return reproduction_report(folder.read_json(RESULT))


def _contrastive(folder: Folder, quick: bool, job: Job) -> str:
    """Writes the result, and returns its report."""
    from dsa.papers.bench import Bench
    from dsa.papers.contrastive import QUICK, Reproduction, Size
    from dsa.papers.contrastive_report import contrastive_report

    if not folder.exists(RESULT):
        work = Reproduction(Bench(folder, job.seed), QUICK if quick else Size())
        with simulation_pool(job, folder, POINT_COST_S * work.size.learning_points) as pool:
            work.simulate(pool, progress_bar)
        folder.write_json(RESULT, work.run(lambda part: print(f"Working on the {part}", file=sys.stderr)))
    return contrastive_report(folder.read_json(RESULT))


if __name__ == "__main__":
    run_script(__file__)
