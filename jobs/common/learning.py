"""What the commands that train models share."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.learn.core.scores import Score
from dsa.learn.core.supervised import Training
from dsa.learn.metrics import Evaluation
from dsa.learn.postfault.methods import DefaultMethod, Method, PaperMethod
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import ORDINARY, Defects
from dsa.workflows.compute import Compute
from dsa.workflows.result import MODEL, ModelResult
from jobs.common.options import Count, Job, basis
from jobs.common.progress import progress_bar

REPORT = "report.html"
TrainingOptions = Annotated[Training, Parameter(name="*", group="Training")]
RiskOptions = Annotated[Risk, Parameter(name="*", group="The bound on missed instability")]
DefectOptions = Annotated[Defects, Parameter(name="*", group="Real PMUs")]


@Parameter(name="*", group="Real PMUs")
@dataclass(frozen=True, kw_only=True)
class ModelPmus:
    """The PMUs that a model is made for."""

    given: Annotated[Defects, Parameter(name="*", show_default=False)] = field(default_factory=Defects)
    ideal_pmus: bool = False
    """Take whatever is not given as ideal. Otherwise the model covers 25 to 120 frames a second, P and M class, and up
    to 1% TVE, 10% of PMUs missing and 1% of frames lost."""

    def defects(self, before: Defects = Defects()) -> Defects:
        """`before` are those of a model that is adapted."""
        return self.given if self.ideal_pmus else self.given.over(ORDINARY if before.ideal else before)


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


def figures_text(figures: Score) -> str:
    """The headline figures of a best guess. Where there are verdicts too, their uncertain share stands beside it."""

    def shown(name: str) -> str:
        return "n/a" if (share := getattr(figures, name)) is None else f"{share:.2f}%"

    uncertain = f", with {shown('uncertain')} uncertain," if isinstance(figures, Evaluation) else ""
    failed = f" and {count:,} failed, which count as unstable" if (count := getattr(figures, "failed", 0)) else ""
    return (
        f"Accuracy {shown('accuracy')}{uncertain} on {figures.cases:,} cases "
        f"({shown('unstable_share')} unstable{failed}): "
        f"unstable recall {shown('unstable_recall')}, stable recall {shown('stable_recall')}"
    )
