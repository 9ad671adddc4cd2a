"""A transfer from start to end.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from dataclasses import replace
from typing import Any

from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.data.labeller.calls import runs_paid
from dsa.data.labeller.settings import Labeller
from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.study import stream_seed
from dsa.learn.card import Card
from dsa.learn.core.baselines import boosting
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Score, score_on
from dsa.learn.metrics import evaluate
from dsa.learn.model import is_model, load_model
from dsa.learn.postfault.methods import DefaultMethod, Method
from dsa.learn.tasks import POST_FAULT, require_task
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import ORDINARY, Defects
from dsa.sim.results import Status
from dsa.workflows.bank import POOLED, Bank, method_for
from dsa.workflows.compute import Compute, Costs, read_costs
from dsa.workflows.result import MODEL, CurvePoint, ModelResult
from dsa.workflows.transfer.dear import DearRuns, DearTarget, recordings
from dsa.workflows.transfer.example_swings import EXAMPLES, Swing, example_swings
from dsa.workflows.transfer.target import TransferSettings
from dsa.workflows.transfer.ways import RANKING, SCRATCH, Learnt, Transfer
from dsa.workflows.whole_grid.learner import at_key_looks, scale_free

KIND = "transfer"


class TransferResult(ModelResult):
    label_statuses: dict[str, int]
    method: str
    seed: int
    source: str  # the one that was chosen
    sources: list[dict[str, Any]] = Field(repr=False)  # each as `Ranked`, with its own cases and validation
    bank: str
    bank_costs: Costs = Field(repr=False)
    swings: list[Swing] = Field(repr=False)
    labeller: DearRuns | None = None  # with one, `labels` are its labels, and the test's figures are of its checks


def transfer(
    target: Recipe | Dataset,
    folder: Folder,
    *,
    bank: Bank | None = None,
    method: Method | None = None,
    settings: TransferSettings = TransferSettings(),
    risk: Risk = Risk(),
    defects: Defects = ORDINARY,
    labeller: Labeller | None = None,
    seed: int | None = None,
    compute: Compute | None = None,
) -> TransferResult:
    """Make a tested model of a recipe's grid, or of a dataset that is already labelled. The same call resumes.

    With no bank, one is built inside `folder`. By default the method is the bank's, the seed is the recipe's, and the
    work runs in this process. With a `labeller`, the model is meant for that simulator.
    """
    method, compute = method_for(bank, method), compute or Compute()
    if settings.budget == 1 or (settings.budget == 0 and not isinstance(method, DefaultMethod)):
        raise InputError(f"a budget of {settings.budget}: the {method.name} method needs a label of each class")
    if labeller and (isinstance(target, Dataset) or not isinstance(method, DefaultMethod)):
        raise InputError("a labeller needs a grid to simulate, and the default method")
    if settings.checks is not None and not labeller:
        raise InputError("`checks=` are runs of a labeller, and there is none")
    if isinstance(target, Dataset):
        require_task(target, POST_FAULT)
        seed = seed or 0
        coverage, inputs = Coverage.of_dataset(target), target.manifest.get("inputs")
        identity = target.manifest["settings"] | {"cases": len(target)}
    else:
        seed = target.seed if seed is None else seed
        coverage, inputs = Coverage.of_recipe(target), study_inputs(target.study)
        identity = {"study": target.study.digest, "simulation": target.settings.model_dump()}
    defects = coverage.to_add(defects) if isinstance(method, DefaultMethod) else defects.given
    made = {"method": method.name, "learning": method.model_dump(), "seed": seed, "target": identity}
    made |= {"labelled_by": "labeller"} if labeller else {}
    card = Card(design=method.design(len(coverage.pmu_buses)), coverage=coverage, provenance=made, defects=defects)
    unused = set() if labeller else {"checks"} if settings.budget is None else {"checks", "cpu_minutes"}
    depends_on = made | {
        "plan": settings.model_dump(exclude=unused),
        "risk": risk.model_dump(),
        "defects": defects.model_dump(),
        "bank": bank and {source.name: source.model().digest for source in bank.sources},
    }

    def work() -> None:
        job = Transfer(folder, card, bank, method, settings, risk, seed, compute)
        if isinstance(target, Dataset):
            _tested(job, _calibrated(job, job.of_dataset(target))).save()
        elif labeller:
            _for_labeller(DearTarget(job, target, labeller)).save()
        else:
            _tested(job, _calibrated(job, job.of_recipe(target)), target).save()

    compute.run_job(folder, KIND, depends_on, work, inputs=inputs, **coverage.facts)
    return TransferResult.load(folder)


def _calibrated(job: Transfer, learnt: Learnt, checks: Examples | None = None) -> Learnt:
    """Stored once, so that a model for a labeller never says "stable" on our engine's word alone."""
    with job.compute.stage(job.folder, "Calibrating"):
        model = load_model(job.folder / MODEL)
        model = model.calibrated(learnt.calibration.encoded(model.network.encode), job.risk)
        (model if checks is None else model.checked(checks, recordings(checks) == len(checks))).save(job.folder / MODEL)
    return learnt


def _for_labeller(dear: DearTarget) -> TransferResult:
    guessed, labels, match = dear.matched()
    job = replace(dear.job, settings=dear.job.settings.model_copy(update={"budget": None, "strategy": "uncertainty"}))
    learnt = job.of_recipe(guessed)
    checks = dear.checks(guessed.guesses, load_model(job.folder / MODEL).reader)
    _calibrated(job, learnt, checks)
    model = load_model(job.folder / MODEL)
    own = evaluate(model, learnt.test)
    result = _tested(job, learnt._replace(test=checks or learnt.test))
    runs = DearRuns(
        labels=len(labels),
        checks=len(checks),
        paid=runs_paid(dear.calls),
        failed=sum(int((part.cases.status == Status.FAILED).sum()) for part in (labels, checks)),
        recorded=recordings(checks),
        unknown_units=len(dear.guesses.units),
        match=match,
        own_labels=result.labels,
        own_accuracy=own.accuracy,
        own_uncertain=own.uncertain,
    )
    sources = dear.ranked(model, learnt, checks) or result.sources
    source = next(ranked["name"] for ranked in sources if ranked["chosen"])
    statuses = labels.cases.status.value_counts().to_dict()
    facts = {"labels": len(labels), "label_statuses": statuses, "sources": sources}
    return result.model_copy(update=facts | {"labeller": runs, "source": source})


def _tested(job: Transfer, learnt: Learnt, target: Recipe | None = None) -> TransferResult:
    """Only here, with every choice made, does a model meet the test cases."""
    folder, bank, model = job.folder, learnt.bank, load_model(job.folder / MODEL)
    ranking = folder.read_json(RANKING)
    source = bank.source(next(ranked["name"] for ranked in ranking if ranked["chosen"]))
    with job.compute.stage(folder, "Testing"):
        test = learnt.test.encoded(model.network.encode)
        figures, plain = evaluate(model, test), scale_free(model, test)
        # Labels chose the source, so where there is a pooled model it stands for having none.
        start = bank.source(POOLED) if isinstance(job.method, DefaultMethod) else source
        curve = [CurvePoint.of(0, start.model(), plain)]
        curve += [CurvePoint.of(labels, load_model(kept), test) for labels, kept in learnt.rounds.items()]
        if labels := len(learnt.labelled):
            curve = [point for point in curve if point.labels < labels]
            curve.append(CurvePoint(labels=labels, **figures.model_dump(include=set(Score.model_fields))))
            labelled = at_key_looks(model, learnt.labelled.encoded(model.network.encode))
            figures.baselines["boosting"] = boosting(labelled, at_key_looks(model, test), job.seed)
        if is_model(folder / SCRATCH):
            figures.baselines["from_scratch"] = score_on(load_model(folder / SCRATCH).network, plain)
    swings = []
    if target:
        with job.compute.stage(folder, "Tracing example swings", EXAMPLES):
            recipe = replace(target, seed=stream_seed(job.seed, "test"))
            swings = example_swings(job.compute.pool, recipe, test, model.logits(test.rows))
    return TransferResult(
        **dict(figures),
        **{key: model.card.provenance[key] for key in ("labels", "label_statuses", "method", "seed")},
        folder=folder,
        source=source.name,
        sources=[ranked | bank.source(ranked["name"]).summary for ranked in ranking],
        curve=curve,
        coverage=model.card.coverage,
        costs=read_costs(folder),
        bank=str(bank.folder),
        bank_costs=read_costs(bank.folder),
        swings=swings,
    )
