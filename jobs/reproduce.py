#!/usr/bin/env python3
"""`dsa reproduce`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.errors import InputError
from dsa.learn.postfault.methods import PaperMethod
from dsa.papers import contrastive, transfer
from dsa.papers.contrastive_report import contrastive_report
from dsa.papers.transfer_report import reproduction_report
from jobs.cli import run_script
from jobs.common.learning import REPORT, Learning
from jobs.common.options import Job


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
    folder, compute = job.folder(f"{paper}-reproduction"), Learning().compute(job)
    if paper == "transfer":
        result = transfer.reproduce(folder, grid, method, quick, job.seed, compute)
        page = reproduction_report(result)
    elif grid or method.model_dump(exclude_unset=True):
        raise InputError("--grid and the --paper options belong to `dsa reproduce transfer`")
    else:
        result = contrastive.reproduce(folder, quick, job.seed, compute)
        page = contrastive_report(result)
    report = folder / folder.write_unless_edited(REPORT, page.encode())
    return job.result(result | {"out": str(folder), "report": str(report)}, f"Report: {report}")


if __name__ == "__main__":
    run_script(__file__)
