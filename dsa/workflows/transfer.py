"""From a source bank to a tested model of the target grid.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.study import stream_seed
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, joined, read_examples
from dsa.learn.core.scores import score_on
from dsa.learn.core.training import is_leader
from dsa.learn.metrics import evaluate
from dsa.learn.model import is_model, load_model
from dsa.learn.postfault.methods import DefaultMethod, Method
from dsa.learn.tasks import POST_FAULT, require_task
from dsa.learn.trust.calibration import Risk, independent
from dsa.pmu.defects import Defects
from dsa.workflows.bank import POOLED, Bank, build_bank, method_for
from dsa.workflows.compute import Compute, Costs, read_costs
from dsa.workflows.example_swings import EXAMPLES, Swing, example_swings
from dsa.workflows.result import MODEL, CurvePoint, ModelResult
from dsa.workflows.target import Learner, Ranked, TransferSettings

KIND = "transfer"
RANKING, SCRATCH = "sources.json", "scratch"
TEST_FOLDS = 5  # of a labelled dataset, one operating point in five is kept for the test
Rounds = dict[int, Folder]  # the folders of models, by the labels spent


class TransferResult(ModelResult):
    label_statuses: dict[str, int]
    method: str
    seed: int
    source: str  # the one that was chosen
    sources: list[dict[str, Any]] = Field(repr=False)  # each as `Ranked`, with its own cases and validation
    bank: str
    bank_costs: Costs = Field(repr=False)
    swings: list[Swing] = Field(repr=False)


def transfer(
    target: Recipe | Dataset,
    folder: Folder,
    *,
    bank: Bank | None = None,
    method: Method | None = None,
    settings: TransferSettings = TransferSettings(),
    risk: Risk = Risk(),
    defects: Defects = Defects(),
    seed: int | None = None,
    compute: Compute | None = None,
) -> TransferResult:
    """Make a tested model of a recipe's grid, or of a dataset that is already labelled. The same call resumes.

    With no bank, one is built inside `folder`. By default the method is the bank's, the seed is the recipe's, and the
    work runs in this process.
    """
    method, compute = method_for(bank, method), compute or Compute()
    if settings.budget == 1 or not (settings.budget or isinstance(method, DefaultMethod)):
        raise InputError(f"a budget of {settings.budget}: the {method.name} method needs a label of each class")
    if isinstance(target, Dataset):
        require_task(target, POST_FAULT)
        seed = seed or 0
        coverage, inputs = Coverage.of_dataset(target), target.manifest.get("inputs")
        identity = target.manifest["settings"] | {"cases": len(target)}
    else:
        seed = target.seed if seed is None else seed
        coverage, inputs = Coverage.of_recipe(target), study_inputs(target.study)
        identity = {"study": target.study.digest, "simulation": target.settings.model_dump()}
    made = {"method": method.name, "learning": method.model_dump(), "seed": seed, "target": identity}
    card = Card(design=method.design(len(coverage.pmu_buses)), coverage=coverage, provenance=made, defects=defects)
    depends_on = made | {
        "plan": settings.model_dump(),
        "risk": risk.model_dump(),
        "defects": defects.model_dump(),
        "bank": bank and {source.name: source.model().digest for source in bank.sources},
    }

    def work() -> None:
        cases = _Cases(folder, card, settings, risk, seed, compute)
        sets = cases.of_dataset(target) if isinstance(target, Dataset) else cases.of_recipe(target, method)
        sources = bank or build_bank(folder / "bank", method, seed, compute)
        learner = Learner(sources, method, settings, card, seed)
        if not len(sets.drawn):
            rounds = _learn_nothing(folder, learner, sets.drawn)
        elif isinstance(target, Recipe) and isinstance(method, DefaultMethod):
            rounds = _learn_actively(folder, learner, sets.drawn, cases.store(target, "labels", "learning"), compute)
        else:
            rounds = _learn_at_once(folder, learner, sets.drawn, compute)
        with compute.stage(folder, "Calibrating"):
            model = load_model(folder / MODEL)
            model.calibrated(sets.calibration.encoded(model.network.encode), risk).save(folder / MODEL)
        _test(folder, target, learner, sets.test, rounds, compute).save()

    compute.run_job(folder, KIND, depends_on, work, inputs=inputs, **coverage.facts)
    return TransferResult.load(folder)


class _Sets(NamedTuple):
    """Cases that no model chose."""

    test: Examples
    drawn: Examples  # to learn from
    calibration: Examples


@dataclass(frozen=True)
class _Cases:
    """Finds the target's `_Sets`. The test comes first, since it shows a hopeless study."""

    folder: Folder
    card: Card
    settings: TransferSettings
    risk: Risk
    seed: int
    compute: Compute

    def store(self, target: Recipe, name: str, stream: str) -> ExampleStore:
        recipe = Recipe(target.study, stream_seed(self.seed, stream), target.settings)
        return ExampleStore(self.folder / name, recipe, self.card.reader)

    def of_dataset(self, dataset: Dataset) -> _Sets:
        with self.compute.stage(self.folder, "Reading the dataset"):
            examples = read_examples(dataset, self.card.reader)
        examples.require_both_classes(f"the cases of {dataset.folder}")
        if examples.cases.operating_point.nunique() < 2:
            raise InputError(f"{dataset.folder} has one operating point, and the test needs some of its own")
        drawn, test = examples.split(TEST_FOLDS, self.seed)
        rest, held_out = drawn.split(TEST_FOLDS - 1, self.seed)
        if independent(held_out).unstable.sum() >= self.risk.unstable_needed:  # otherwise they prove nothing
            drawn = rest
        drawn.require_both_classes(f"the learning cases of {dataset.folder}")
        return _Sets(test, drawn, held_out)

    def of_recipe(self, target: Recipe, method: Method) -> _Sets:
        settings, store, gather = self.settings, partial(self.store, target), partial(self.compute.gather, self.folder)
        test = gather("Simulating the test cases", store("test", "test"), np.arange(settings.test_cases))
        test.require_both_classes(f"the test cases of {target.study.grids[0].name}")
        calibration = store("calibration", "calibration")
        held_out = self.compute.calibration_cases(self.folder, calibration, target.study.cases_per_point, self.risk)
        if not settings.budget:
            return _Sets(test, test[:0], held_out)
        labels = store("labels", "learning")
        ids = np.random.default_rng(self.seed).choice(settings.pool_size, settings.budget, replace=False)
        if isinstance(method, DefaultMethod):
            first = gather("Labelling at random", labels, ids[: settings.first_batch])
            drawn = joined([first, gather("Labelling for the baseline", labels, ids[settings.first_batch :])])
        else:
            drawn = gather("Labelling at random", labels, ids)
            drawn.require_both_classes("the labelled cases")
        return _Sets(test, drawn, held_out)


# Each way to learn stores the model and the ranking of sources, and gives its rounds.


def _learn_nothing(folder: Folder, learner: Learner, none: Examples) -> Rounds:
    start = learner.bank.source(POOLED).model()
    folder.write_json(RANKING, [Ranked(name=POOLED, distance=None, loss=None, chosen=True)])
    learner.model(start.network, none, source=POOLED, source_digest=start.digest).save(folder / MODEL)
    return {}


def _learn_at_once(folder: Folder, learner: Learner, drawn: Examples, compute: Compute) -> Rounds:
    def train() -> None:
        initial = learner.initial_network(drawn)
        labelled = drawn.encoded(initial.encode)
        ranking = learner.rank_sources(initial, labelled)
        model = learner.fine_tuned(initial, learner.chosen(ranking), labelled)
        scratch = learner.from_scratch(initial, labelled)
        if is_leader():
            folder.write_json(RANKING, ranking)
            model.save(folder / MODEL)
            scratch.save(folder / SCRATCH)

    if not (is_model(folder / MODEL) and is_model(folder / SCRATCH)):
        compute.train(folder, "Fine-tuning", train)
    return {len(drawn): folder / MODEL}


def _learn_actively(
    folder: Folder, learner: Learner, drawn: Examples, labels: ExampleStore, compute: Compute
) -> Rounds:
    settings, first = learner.settings, drawn[: learner.settings.first_batch]
    with compute.stage(folder, POST_FAULT.unlabelled_stage, settings.pool_size) as stage:
        windows, ids = replace(labels, folder=folder / "candidates"), np.arange(settings.pool_size)
        _, candidates = POST_FAULT.unlabelled(learner.card.design, windows, compute.pool, ids, stage.on_progress)
    initial = learner.initial_network(first)
    with compute.stage(folder, "Choosing a source"):
        folder.write_json(RANKING, ranking := learner.rank_sources(initial, first))
    fit = partial(learner.fine_tuned, initial, learner.chosen(ranking))
    learning = learner.active_learning(folder / "rounds", candidates, first.case_ids, labels.gather, fit)
    with compute.stage(folder, "Labelling and fine-tuning", settings.budget - len(first)) as stage:
        compute.coordinate(learning, stage.on_progress)
    rounds = list(learning.rounds())
    asked, last = rounds[-1]
    labels.gather(compute.pool, asked).require_both_classes("the labelled cases")
    load_model(last).save(folder / MODEL)
    with compute.stage(folder, "Training the baseline"):
        learner.from_scratch(initial, drawn).save(folder / SCRATCH)
    return {len(asked): kept for asked, kept in rounds}


def _test(
    folder: Folder, target: Recipe | Dataset, learner: Learner, test: Examples, rounds: Rounds, compute: Compute
) -> TransferResult:
    """Only here, with every choice made, does a model meet the test cases."""
    bank, model, ranking = learner.bank, load_model(folder / MODEL), folder.read_json(RANKING)
    source = learner.chosen(ranking)
    with compute.stage(folder, "Testing"):
        test = test.encoded(model.network.encode)
        figures = evaluate(model, test)
        if rounds:
            figures.baselines["from_scratch"] = score_on(load_model(folder / SCRATCH).network, test)
        # Labels chose the source, so where there is a pooled model it stands for having none.
        start = bank.source(POOLED) if isinstance(learner.method, DefaultMethod) else source
        curve = [CurvePoint.of(n, load_model(kept), test) for n, kept in ({0: start.folder / MODEL} | rounds).items()]
    swings = []
    if isinstance(target, Recipe):
        with compute.stage(folder, "Tracing example swings", EXAMPLES):
            recipe = replace(target, seed=stream_seed(learner.seed, "test"))
            swings = example_swings(compute.pool, recipe, test, model.logits(test.rows))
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
