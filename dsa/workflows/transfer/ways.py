"""The ways in which a transfer can learn its target: by the method, the budget, and what there is to learn from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dsa.arrays import Ints
from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples, joined, read_examples
from dsa.learn.core.training import is_leader
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.postfault.examples import NO_PLANT, leading_plants, recording
from dsa.learn.postfault.methods import DefaultMethod, Method
from dsa.learn.postfault.whole_grid import WholeGridDesign
from dsa.learn.tasks import POST_FAULT
from dsa.learn.trust.calibration import Risk
from dsa.pmu.window import SAMPLES
from dsa.workflows.active import ActiveLearning
from dsa.workflows.bank import POOLED, Bank, build_bank
from dsa.workflows.compute import Compute, spent_s
from dsa.workflows.result import MODEL
from dsa.workflows.streams import Streams
from dsa.workflows.transfer.held_out import split_dataset
from dsa.workflows.transfer.target import Learner, Ranked, TransferSettings
from dsa.workflows.whole_grid.growing import Growth
from dsa.workflows.whole_grid.learner import MANY_LABELS, WholeGridLearner, looks_for, scale_free
from dsa.workflows.whole_grid.rounds import Exploring
from dsa.workflows.whole_grid.untrained import untrained_for_dataset, untrained_for_recipe

RANKING, SCRATCH = "sources.json", "scratch"
RANKED_ON = 300  # labels at most


class Learnt(NamedTuple):
    """What a way to learn gives, having stored the model and the ranking of sources."""

    bank: Bank
    test: Examples
    calibration: Examples
    labelled: Examples
    rounds: dict[int, Folder]  # the folders of earlier models, by the labels spent


@dataclass(frozen=True, eq=False)
class Transfer:
    """The test is simulated first, since it shows a hopeless study."""

    folder: Folder
    card: Card  # with the design of the method's sources
    bank: Bank | None
    method: Method
    settings: TransferSettings
    risk: Risk
    seed: int
    compute: Compute

    def of_recipe(self, target: Recipe) -> Learnt:
        budget, folder = self.settings.budget, self.folder
        if isinstance(self.method, DefaultMethod) and budget != 0:
            blank = self.untrained(target, looks_for(budget or MANY_LABELS))
            streams = Streams.of(blank, folder, target, self.seed, self.compute)
            learn = self._from_few if budget and budget < MANY_LABELS else self._until_good
            return learn(blank, streams)
        streams = Streams(folder, recording(target, [SAMPLES]), self.card.reader, self.seed, self.compute)
        test, calibration = streams.test(self.settings.test_cases), streams.calibration(self.risk)
        if budget == 0:
            return self._from_nothing(test, calibration)
        labels = streams.store("labels", "learning")
        drawn = self.compute.gather(folder, "Labelling at random", labels, self.random_ids)
        drawn.require_both_classes("the labelled cases")
        return self._at_once(test, drawn, calibration)

    def of_dataset(self, dataset: Dataset) -> Learnt:
        rows, blank = dataset.rows().reindex(columns=["operating_point", "status", "critical_machines"]), None
        points = split_dataset(dataset, Examples(rows, np.zeros((len(rows), 1))), self.risk, self.seed).learning.cases
        with self.compute.stage(self.folder, "Reading the dataset"):
            if isinstance(self.method, DefaultMethod) and len(points) >= MANY_LABELS:
                looks = looks_for(len(points), next(iter(dataset)).window.shape[2])
                card = self._whole_grid(looks, sorted(set(leading_plants(points)) - {NO_PLANT}))
                blank = untrained_for_dataset(card, dataset, points.operating_point.unique())
            examples = read_examples(dataset, blank.reader if blank else self.card.reader)
        test, labelled, calibration = split_dataset(dataset, examples, self.risk, self.seed)
        if not blank:
            return self._at_once(test, labelled, calibration)
        bank, learner = self._from_best_source(blank, labelled)
        learner.train_into(self.folder, labelled, self.compute)
        return Learnt(bank, test, calibration, labelled, {})

    def untrained(self, target: Recipe, looks: tuple[int, ...]) -> Model:
        card = self._whole_grid(looks, sorted(self.card.coverage.generators))
        return untrained_for_recipe(card, self.folder, target, self.seed, self.compute)

    def _whole_grid(self, looks: tuple[int, ...], plants: list[int]) -> Card:
        pmus, width = len(self.card.coverage.pmu_buses), self.card.design.model_dump()["width"]
        design = WholeGridDesign(width=width, pmus=pmus, looks=looks, plants=plants)
        return self.card.model_copy(update={"design": design})

    @property
    def random_ids(self) -> Ints:
        return np.random.default_rng(self.seed).choice(self.settings.pool_size, self.settings.labels, replace=False)

    def learner(self) -> Learner:
        bank = self.bank or build_bank(self.folder / "bank", self.method, self.seed, self.compute)
        return Learner(bank, self.method, self.settings, self.card, self.seed)

    def _from_best_source(self, blank: Model, labelled: Examples) -> tuple[Bank, WholeGridLearner]:
        learner, first = self.learner(), scale_free(blank, labelled[:RANKED_ON])
        with self.compute.stage(self.folder, "Choosing a source"):
            ranking = self.folder.once(RANKING, lambda: learner.rank_sources(learner.initial_network(first), first))
        start = (source := learner.chosen(ranking)).model()
        provenance = blank.card.provenance | {"source": source.name, "source_digest": start.digest}
        blank = replace(blank, card=blank.card.model_copy(update={"provenance": provenance}))
        return learner.bank, WholeGridLearner(blank, start.network, self.seed)

    def _until_good(self, blank: Model, streams: Streams) -> Learnt:
        settings, test = self.settings, streams.test(self.settings.test_cases)
        growth = Growth(streams, settings.budget, 60 * settings.cpu_minutes, settings.strategy == "random")
        bank, learner = self._from_best_source(blank, growth.first_labels())
        if not self.bank:
            growth = replace(growth, cpu_s=growth.cpu_s - spent_s(bank.folder))
        calibration = growth.calibration(self.risk)
        learning, labelled = growth.learn(learner)
        return Learnt(bank, test, calibration, labelled, {len(asked): kept for asked, kept in learning.rounds()})

    def _from_few(self, blank: Model, streams: Streams) -> Learnt:
        folder, settings, compute = self.folder, self.settings, self.compute
        test, calibration = streams.test(settings.test_cases), streams.calibration(self.risk)
        labels, ids = streams.store("labels", "learning"), self.random_ids
        first = compute.gather(folder, "Labelling at random", labels, ids[: settings.first_batch])
        drawn = joined([first, compute.gather(folder, "Labelling for the baseline", labels, ids[len(first) :])])
        bank, learner = self._from_best_source(blank, first)
        with compute.stage(folder, POST_FAULT.unlabelled_stage, settings.pool_size) as stage:
            windows, ids = replace(labels, folder=folder / "candidates"), np.arange(settings.pool_size)
            _, candidates = POST_FAULT.unlabelled(blank.card.design, windows, compute.pool, ids, stage.on_progress)
        query = Exploring(candidates, settings.batch, settings.strategy, self.seed)
        learning = ActiveLearning(folder / "rounds", first.case_ids, labels.gather, learner.fitted, query, len(drawn))
        with compute.stage(folder, "Labelling and fine-tuning", len(drawn) - len(first)) as stage:
            compute.coordinate(learning, stage.on_progress)
        *earlier, (asked, last) = learning.rounds()
        (labelled := labels.gather(compute.pool, asked)).require_both_classes("the labelled cases")
        load_model(last).save(folder / MODEL)
        with compute.stage(folder, "Training the baseline"):
            drawn, plain = scale_free(blank, drawn), self.learner()
            plain.from_scratch(plain.initial_network(drawn), drawn).save(folder / SCRATCH)
        return Learnt(bank, test, calibration, labelled, {len(asked): kept for asked, kept in earlier})

    def _from_nothing(self, test: Examples, calibration: Examples) -> Learnt:
        learner = self.learner()
        start = learner.bank.source(POOLED).model()
        self.folder.write_json(RANKING, [Ranked(name=POOLED, distance=None, loss=None, chosen=True)])
        learner.model(start.network, test[:0], source=POOLED, source_digest=start.digest).save(self.folder / MODEL)
        return Learnt(learner.bank, test, calibration, test[:0], {})

    def _at_once(self, test: Examples, drawn: Examples, calibration: Examples) -> Learnt:
        """The method's own network, on labels that no model chose."""
        folder, learner = self.folder, self.learner()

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
            self.compute.train(folder, "Fine-tuning", train)
        return Learnt(learner.bank, test, calibration, drawn, {})
