"""A dataset of either task, read once and split by operating point, and the models that its parts train."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, read_examples
from dsa.learn.core.supervised import Training, at_imbalance, learn
from dsa.learn.core.training import fresh_network
from dsa.learn.model import Model
from dsa.learn.tasks import POST_FAULT, task_of
from dsa.learn.trust.calibration import Risk, independent
from dsa.pmu.defects import Defects

FOLDS = 10
# Three are held out, as in the contrastive paper, or up to five where it takes those for the default bound.
HELD_OUT_FOLDS = (3, 4, 5)
VALIDATION_FOLDS = 2

Extend = Callable[[Examples], Examples]  # adds made-up samples


class SplitDataset:
    """The `held_out` folds test and calibrate a model, and the `learning` ones train it.

    Those are split again, to make choices on: what the `tuning` folds train, the `validation` folds judge. The split
    depends on the dataset alone, so that a sweep and a training run with other seeds hold out the same points.
    """

    def __init__(self, dataset: Dataset, seed: int, defects: Defects = Defects()) -> None:
        self.dataset, self.seed, self.task = dataset, seed, task_of(dataset)
        defects = Coverage.of_dataset(dataset).to_add(defects) if self.task is POST_FAULT else defects.given
        self.defects = defects
        self._raw = read_examples(dataset, self.task.reader(self.task.raw_inputs(dataset), defects))
        if (points := self._raw.cases.operating_point.nunique()) < FOLDS:
            raise InputError(f"{dataset.folder} has {points} operating point(s), and at least {FOLDS} are needed")
        self._fold = self._raw.folds(FOLDS, 0)
        # The count of unstable cases decides, and nothing that a model says of them, so the bound is not bent.
        enough = (
            n for n in HELD_OUT_FOLDS if independent(self.part(range(n))).unstable.sum() >= Risk().unstable_needed
        )
        held = next(enough, HELD_OUT_FOLDS[0])
        self.held_out, self.learning = range(held), range(held, FOLDS)
        self.validation, self.tuning = self.learning[:VALIDATION_FOLDS], self.learning[VALIDATION_FOLDS:]

    @property
    def identity(self) -> dict[str, Any]:
        """What a result depends on, besides the training settings."""
        data = self.dataset.manifest["settings"] | {"cases": len(self._raw)}
        return {"dataset": data, "seed": self.seed, "defects": self.defects.model_dump()}

    def part(self, folds: range) -> Examples:
        """With the task's raw inputs."""
        return self._raw[np.isin(self._fold, folds)]

    def to_learn(self, training: Training, folds: range) -> Examples:
        """What is trained on of that `part`. One that no model could learn from is refused."""
        part = self.part(folds)
        self.task.require_learnable(part, f"the training cases of {self.dataset.folder}")
        part = part.trainable()
        if training.imbalance is None:
            return part
        return part[at_imbalance(part.unstable, training.imbalance, np.random.default_rng(self.seed))]

    def inputs(self, model: Model, raw: Examples) -> Examples:
        return self.task.from_raw(self.dataset, raw, model.card.design)

    def encoded(self, model: Model, folds: range) -> Examples:
        return self.inputs(model, self.part(folds)).encoded(model.network.encode)

    def epochs(self, training: Training, folds: range, extend: Extend | None = None) -> Iterator[tuple[float, Model]]:
        """After each epoch, the share of the training that is done, and the model. `training` is settled."""
        raw = self.to_learn(training, folds)
        design = self.task.design(self.dataset, raw, training)
        examples = self.task.from_raw(self.dataset, raw, design)
        provenance = {
            "training": training.model_dump(),
            "seed": self.seed,
            "target": self.dataset.manifest["settings"],
            "dataset": str(self.dataset.folder),
            "trained_on": examples.cases.status.value_counts().to_dict(),
        }
        coverage = Coverage.of_dataset(self.dataset)
        card = Card(design=design, coverage=coverage, provenance=provenance, defects=self.defects)
        model = Model(card, fresh_network(design.build, self.seed))
        for done in learn(model.network, extend(examples) if extend else examples, training, self.seed):
            yield done, model

    def trained(self, training: Training, folds: range, extend: Extend | None = None) -> Model:
        *_, (_, model) = self.epochs(training, folds, extend)
        return model
