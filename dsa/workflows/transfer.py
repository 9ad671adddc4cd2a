"""From a source bank to a tested model of the target grid.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from pydantic import Field

from dsa.data.claim import claim
from dsa.data.dataset import Dataset
from dsa.data.provenance import code_digest, study_inputs
from dsa.data.simulate import Recipe, WindowRecipe
from dsa.data.storage import MANIFEST, Folder
from dsa.errors import InputError
from dsa.grids.study import stream_seed
from dsa.learn.core.examples import Examples, Inputs, gather, read_examples
from dsa.learn.core.networks import Network
from dsa.learn.core.queries import Strategy
from dsa.learn.core.training import is_leader
from dsa.learn.metrics import Figures, alarms, evaluate, score
from dsa.learn.model import Card, Coverage, Model, is_model, load_model
from dsa.learn.postfault.methods import DefaultMethod, Method
from dsa.learn.trust.calibration import Risk, independent
from dsa.pmu.defects import Defects
from dsa.settings import Settings
from dsa.workflows.active import Campaign
from dsa.workflows.bank import POOLED, Bank, Source, build_bank
from dsa.workflows.compute import Compute, read_costs
from dsa.workflows.example_swings import EXAMPLES, example_swings
from dsa.workflows.selection import Ranked, rank_sources

KIND, FORMAT_VERSION = "transfer", 1
RESULT, RANKING = "result.json", "sources.json"
TEST_FOLDS = 5  # of a labelled dataset, one operating point in five is kept for the test


class TransferPlan(Settings):
    budget: int = Field(300, ge=0, le=1_000_000)
    """Target cases to label. With 0, the pooled source model is calibrated and tested as it is."""
    test_cases: int = Field(3000, ge=2, le=1_000_000)
    """Cases to test on, at operating points of their own."""
    candidates: int = Field(6000, ge=2, le=1_000_000)
    """Unlabelled half-second runs to choose the labels from. At least the budget is used."""
    first_batch: int = Field(20, ge=2)
    """Labels drawn at random, by which the source is chosen."""
    batch: int = Field(20, ge=1)
    """Labels asked for in each later round."""
    strategy: Strategy = "uncertainty"
    """How they are picked."""
    shortlist: int = Field(2, ge=1)
    """The nearest sources that are cross-validated, beside the pooled one."""
    folds: int = Field(3, ge=2)
    """Of that cross-validation."""


@dataclass(frozen=True, eq=False)
class Transfer:
    """One job. The target is a recipe to simulate, whose seed is the job's, or a dataset that is already labelled."""

    folder: Folder
    target: Recipe | Dataset
    method: Method
    plan: TransferPlan
    seed: int
    bank: Bank | None = None  # if None, one is built inside `folder`
    risk: Risk = field(default_factory=Risk)
    defects: Defects = field(default_factory=Defects)

    def __post_init__(self) -> None:
        if self.plan.budget == 1 or not (self.plan.budget or isinstance(self.method, DefaultMethod)):
            raise InputError(f"--budget {self.plan.budget}: the {self.method.name} method needs a label of each class")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder while the job runs and its report is written."""
        target = self.target
        settings = {
            "target": _identity(target),
            "method": self.method.name,
            "learning": self.method.model_dump(),
            "plan": self.plan.model_dump(),
            "seed": self.seed,
            "risk": self.risk.model_dump(),
            "defects": self.defects.model_dump(),
            "bank": self.bank and {source.name: source.model().digest for source in self.bank.sources},
        }
        inputs = study_inputs(target.study) if isinstance(target, Recipe) else target.manifest.get("inputs")
        finished = partial(self.folder.exists, RESULT)
        with claim(
            self.folder, KIND, FORMAT_VERSION, settings, finished=finished, inputs=inputs, **self.coverage.facts
        ):
            yield

    def run(self, compute: Compute) -> Figures:
        """Do what is left to do, and return the content of `result.json`."""
        test, drawn, held_out = self._cases(compute)
        bank = self.bank or build_bank(self.folder / "bank", self.method, self.seed, compute)
        if not len(drawn):
            stages = self._learn_nothing(bank, drawn)
        elif isinstance(self.target, Recipe) and isinstance(self.method, DefaultMethod):
            stages = self._learn_actively(compute, bank, drawn)
        else:
            if not (is_model(self.folder / "model") and is_model(self.folder / "scratch")):
                with compute.stage(self.folder, "Fine-tuning"):
                    compute.train(partial(self._learn_at_once, bank, drawn), self.folder)
            stages = {len(drawn): self.folder / "model"}
        with compute.stage(self.folder, "Calibrating"):
            model = load_model(self.folder / "model")
            model.calibrated(held_out.encoded(model.network.encode), self.risk).save(self.folder / "model")
        result = self._test(compute, bank, test, stages)
        self.folder.write_json(RESULT, result)
        return result

    @property
    def coverage(self) -> Coverage:
        return Coverage.of_recipe(self.target) if isinstance(self.target, Recipe) else Coverage.of_dataset(self.target)

    @property
    def _pmus(self) -> int:
        return len(self.coverage.pmu_buses)

    @property
    def _inputs(self) -> Inputs:
        return self.method.design(self._pmus).inputs

    def _gatherer(self, name: str, stream: str, labelled: bool = True) -> Callable[..., Examples]:
        assert isinstance(self.target, Recipe)
        recipe = Recipe(self.target.study, stream_seed(self.seed, stream), self.target.settings)
        recipe = recipe if labelled else WindowRecipe.of(recipe)
        return partial(gather, recipe=recipe, inputs=self._inputs, defects=self.defects, folder=self.folder / name)

    def _cases(self, compute: Compute) -> tuple[Examples, Examples, Examples]:
        """Test, learning and calibration cases that no model chose. The test is first: it shows a hopeless study."""
        plan = self.plan
        if isinstance(self.target, Dataset):
            with compute.stage(self.folder, "Reading the dataset"):
                examples = read_examples(self.target, self._inputs, self.defects)
            examples.require_both_classes(f"the cases of {self.target.folder}")
            if examples.cases.operating_point.nunique() < 2:
                raise InputError(f"{self.target.folder} has one operating point, and the test needs some of its own")
            drawn, test = examples.split(TEST_FOLDS, self.seed)
            rest, held_out = drawn.split(TEST_FOLDS - 1, self.seed)
            if independent(held_out).unstable.sum() >= self.risk.unstable_needed:  # otherwise they prove nothing
                drawn = rest
            drawn.require_both_classes(f"the learning cases of {self.target.folder}")
            return test, drawn, held_out
        with compute.stage(self.folder, "Simulating the test cases", plan.test_cases) as on_progress:
            test = self._gatherer("test", "test")(compute.pool, np.arange(plan.test_cases), on_progress=on_progress)
        test.require_both_classes(f"the test cases of {self.coverage.grids[0]}")
        label = partial(self._gatherer("calibration", "calibration"), compute.pool)
        held_out = compute.calibration_cases(self.folder, label, self.target.study.cases_per_point, self.risk)
        if not plan.budget:
            return test, test[:0], held_out
        ids = np.random.default_rng(self.seed).choice(max(plan.candidates, plan.budget), plan.budget, replace=False)
        active = isinstance(self.method, DefaultMethod)
        first = min(plan.first_batch, plan.budget) if active else plan.budget
        label = partial(self._gatherer("labels", "learning"), compute.pool)
        with compute.stage(self.folder, "Labelling at random", first) as on_progress:
            drawn = label(ids[:first], on_progress=on_progress)
        if not active:
            drawn.require_both_classes("the labelled cases")
            return test, drawn, held_out
        with compute.stage(self.folder, "Labelling for the baseline", plan.budget - first) as on_progress:
            return test, label(ids, on_progress=on_progress), held_out

    def _learn_nothing(self, bank: Bank, none: Examples) -> dict[int, Folder]:
        start = bank.source(POOLED).model()
        self.folder.write_json(RANKING, [Ranked(name=POOLED, distance=None, loss=None, chosen=True)])
        self._model(start.network, none, source=POOLED, source_digest=start.digest).save(self.folder / "model")
        return {}

    def _learn_at_once(self, bank: Bank, labelled: Examples) -> None:
        blank = self.method.blank(self._pmus, labelled, self.seed)
        labelled = labelled.encoded(blank.encode)
        source = self._choose(bank, blank, labelled)
        model = self._fit(blank, source, labelled)
        if is_leader():
            model.save(self.folder / "model")
        self._train_scratch(blank, labelled)

    def _learn_actively(self, compute: Compute, bank: Bank, drawn: Examples) -> dict[int, Folder]:
        """Returns the model after each round, by the labels spent."""
        plan, first = self.plan, drawn[: self.plan.first_batch]
        count = max(plan.candidates, plan.budget)
        with compute.stage(self.folder, "Simulating unlabelled windows", count) as on_progress:
            windows = self._gatherer("candidates", "learning", labelled=False)
            candidates = windows(compute.pool, np.arange(count), on_progress=on_progress)
        blank = self.method.blank(self._pmus, first, self.seed)
        with compute.stage(self.folder, "Choosing a source"):
            source = self._choose(bank, blank, first)
        campaign = Campaign(
            self.folder / "rounds",
            Examples(candidates.cases[["case_id"]], candidates.features),
            first.case_ids,
            label=self._gatherer("labels", "learning"),
            fit=partial(self._fit, blank, source),
            budget=plan.budget,
            batch=plan.batch,
            strategy=plan.strategy,
            seed=self.seed,
        )
        with compute.stage(self.folder, "Labelling and fine-tuning", plan.budget - len(first)) as on_progress:
            compute.coordinate(campaign, on_progress)
        rounds = list(campaign.rounds())
        asked, last = rounds[-1]
        campaign.label(compute.pool, asked).require_both_classes("the labelled cases")
        load_model(last).save(self.folder / "model")
        with compute.stage(self.folder, "Training the baseline"):
            self._train_scratch(blank, drawn)
        return {len(asked): folder for asked, folder in rounds}

    def _choose(self, bank: Bank, blank: Network, labelled: Examples) -> Source:
        plan = self.plan
        ranking = rank_sources(bank.sources, self.method, blank, labelled, plan.shortlist, plan.folds, self.seed)
        if is_leader():
            self.folder.write_json(RANKING, ranking)
        return _chosen(bank, ranking)

    def _fit(self, blank: Network, source: Source, labelled: Examples) -> Model:
        start = source.model()
        network = self.method.fine_tuned(blank, start.network, labelled, self.seed)
        return self._model(network, labelled, source=source.name, source_digest=start.digest)

    def _train_scratch(self, blank: Network, labelled: Examples) -> None:
        model = self._model(self.method.from_scratch(blank, labelled, self.seed), labelled)
        if is_leader():
            model.save(self.folder / "scratch")

    def _model(self, network: Network, labelled: Examples, **origin: str) -> Model:
        provenance = {
            "method": self.method.name,
            "learning": self.method.model_dump(),
            "seed": self.seed,
            "target": _identity(self.target),
            "labels": len(labelled),
            "label_statuses": labelled.cases.status.value_counts().to_dict(),
        }
        card = Card(design=self.method.design(self._pmus), coverage=self.coverage, provenance=provenance | origin)
        return Model(card.model_copy(update={"defects": self.defects}), network)

    def _test(self, compute: Compute, bank: Bank, test: Examples, stages: dict[int, Folder]) -> Figures:
        """Only here, with every choice made, does a model meet the test cases."""
        model, ranking = load_model(self.folder / "model"), self.folder.read_json(RANKING)
        source = _chosen(bank, ranking)
        with compute.stage(self.folder, "Testing"):
            test = test.encoded(model.network.encode)

            def scored(folder: Folder) -> Figures:
                return score(test.unstable, alarms(load_model(folder).logits(test.rows)))

            result = evaluate(model, test)
            if stages:
                result["baselines"]["from_scratch"] = scored(self.folder / "scratch")
            # Labels chose the source, so where there is a pooled model it stands for having none.
            start = bank.source(POOLED) if isinstance(self.method, DefaultMethod) else source
            curve = [{"labels": n, **scored(folder)} for n, folder in ({0: start.folder / "model"} | stages).items()]
        swings = []
        if isinstance(self.target, Recipe):
            with compute.stage(self.folder, "Tracing example swings", EXAMPLES):
                recipe = replace(self.target, seed=stream_seed(self.seed, "test"))
                swings = example_swings(compute.pool, recipe, test, model.logits(test.rows))
        validation = {source.name: {"cases": source.cases, "validation": source.validation} for source in bank.sources}
        return result | {
            "labels": model.card.provenance["labels"],
            "label_statuses": model.card.provenance["label_statuses"],
            "method": self.method.name,
            "seed": self.seed,
            "source": source.name,
            "sources": [ranked | validation[ranked["name"]] for ranked in ranking],
            "curve": curve,
            "coverage": model.card.coverage.model_dump(),
            "costs": read_costs(self.folder),
            "bank": str(bank.folder),
            "bank_costs": read_costs(bank.folder),
            "swings": swings,
        }


def stored_result(folder: Folder) -> Figures:
    """A finished job's `result.json`, which is refused once the model that it describes is gone or damaged."""
    try:
        load_model(folder / "model")
    except InputError as error:
        resumable = folder.read_json(MANIFEST).get("code") == code_digest()
        how = f"delete {folder / RESULT} and {folder / 'model'}" if resumable else "choose another --out"
        raise InputError(f"{str(error).rstrip('.')}. To make it again, {how}, and repeat the command.") from None
    return folder.read_json(RESULT)


def _chosen(bank: Bank, ranking: list[Ranked]) -> Source:
    return bank.source(next(ranked["name"] for ranked in ranking if ranked["chosen"]))


def _identity(target: Recipe | Dataset) -> Figures:
    if isinstance(target, Dataset):
        return target.manifest["settings"] | {"cases": len(target)}
    return {"study": target.study.digest, "simulation": target.settings.model_dump()}
