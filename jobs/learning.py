"""What the commands that train models share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from cyclopts import Parameter

from dsa.data.storage import Folder
from dsa.learn.metrics import Figures
from dsa.learn.model import Design
from dsa.learn.postfault.methods import DefaultMethod, Method, PaperMethod
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.workflows.compute import Compute
from jobs.options import Count, Job
from jobs.progress import progress_bar

RiskOptions = Annotated[Risk, Parameter(name="*", group="The bound on missed instability")]
DefectOptions = Annotated[Defects, Parameter(name="*", group="Real PMUs")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Learning:
    method: Literal["default", "paper"] | None = None
    """The scale-free network, or the transfer paper's method. An existing bank's method is kept."""
    train_workers: Count = 1
    """Workers that train each network together. Each uses a GPU if Ray has enough."""
    default: Annotated[DefaultMethod, Parameter(name="*", group="The default method")] = field(
        default_factory=DefaultMethod
    )
    paper: Annotated[PaperMethod, Parameter(group="The paper's method")] = field(default_factory=PaperMethod)

    def chosen(self, of_bank: Method | None = None) -> Method:
        """The method, with the settings that were given in place of the bank's or the defaults."""
        name = self.method or (of_bank.name if of_bank else DefaultMethod.name)
        given: Method = self.paper if name == PaperMethod.name else self.default
        if of_bank and of_bank.name == name:
            return of_bank.model_copy(update=given.model_dump(exclude_unset=True))
        return given

    @contextmanager
    def compute(self, job: Job, folder: Folder) -> Iterator[Compute]:
        from cluster.compute import on_ray

        torch.set_num_threads(1)  # the networks are small, and the cores belong to Ray's workers
        with on_ray(folder, progress_bar, job.address, job.workers, self.train_workers) as compute:
            yield compute


def meaning(design: Design) -> list[str]:
    """What a pre-fault model's "stable" stands for."""
    return [f"Secure means that {design.criteria}."] if design.kind == "prefault" else []


def verdicts_text(figures: Figures) -> str:
    """The calibrated verdicts of a test, and the bound on them."""
    counts = figures["verdicts"]["unstable"]
    lines = [
        f"Verdicts: {figures['uncertain']:.2f}% uncertain; "
        f"{counts['stable']:,} of {sum(counts.values()):,} unstable cases were called stable.",
        figures["calibration"]["statement"],
        figures["drift_notice"],
    ]
    return "\n".join(filter(None, lines))


def figures_text(figures: Figures) -> str:
    """The headline figures of a test."""

    def shown(name: str) -> str:
        return "n/a" if figures[name] is None else f"{figures[name]:.2f}%"

    failed = f" and {figures['failed']:,} failed, which count as unstable" if figures.get("failed") else ""
    return (
        f"Accuracy {shown('accuracy')} on {figures['cases']:,} cases ({shown('unstable_share')} unstable{failed}): "
        f"missed {shown('missed')}, false alarms {shown('false_alarms')}, unstable recall {shown('unstable_recall')}"
    )
