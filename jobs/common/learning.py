"""What the commands that train models share."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.learn.core.scores import Score
from dsa.learn.core.supervised import Training
from dsa.learn.metrics import Evaluation
from dsa.learn.postfault.methods import DefaultMethod, Method, PaperMethod
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.workflows.compute import Compute
from dsa.workflows.result import MODEL, ModelResult
from jobs.common.options import Count, Job, basis
from jobs.common.progress import progress_bar

REPORT = "report.html"
TrainingOptions = Annotated[Training, Parameter(name="*", group="Training")]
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

    def compute(self, job: Job) -> Compute:
        """Ray starts only once there is work to do."""
        from cluster.compute import RayCompute

        return RayCompute(progress_bar, job.address, job.workers, self.train_workers)


def model_output(job: Job, result: ModelResult, page: str, lines: list[str]) -> str:
    """Write the report of a job that made a model, and give what its command prints."""
    folder, facts = result.folder, result.coverage.facts
    report = folder / folder.write_unless_edited(REPORT, page.encode())
    places = {"out": str(folder), "model": str(folder / MODEL), "report": str(report)}
    lines = [*lines, *basis(facts), f"Model: {folder / MODEL}", f"Report: {report}"]
    return job.result(result.model_dump(exclude={"swings"}) | places | facts, "\n".join(lines))


def verdicts_text(figures: Evaluation) -> str:
    """The calibrated verdicts of a test, and the bound on them."""
    counts = figures.verdicts["unstable"]
    lines = [
        f"Verdicts: {figures.uncertain:.2f}% uncertain; "
        f"{counts['stable']:,} of {sum(counts.values()):,} unstable cases were called stable.",
        figures.calibration["statement"],
        figures.drift_notice,
    ]
    return "\n".join(filter(None, lines))


def figures_text(figures: Score) -> str:
    """The headline figures of a test."""

    def shown(name: str) -> str:
        return "n/a" if (share := getattr(figures, name)) is None else f"{share:.2f}%"

    failed = f" and {count:,} failed, which count as unstable" if (count := getattr(figures, "failed", 0)) else ""
    return (
        f"Accuracy {shown('accuracy')} on {figures.cases:,} cases ({shown('unstable_share')} unstable{failed}): "
        f"missed {shown('missed')}, false alarms {shown('false_alarms')}, unstable recall {shown('unstable_recall')}"
    )
