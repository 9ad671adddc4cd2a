"""Training a model from scratch, on a dataset of either task that is read once and split by operating point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, read_examples
from dsa.learn.core.scores import Score, score_on
from dsa.learn.core.supervised import Training, at_imbalance, learn
from dsa.learn.core.training import fresh_network, is_leader
from dsa.learn.model import CARD, Model, load_model
from dsa.learn.tasks import task_of
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.workflows.compute import Compute

KIND = "trained model"
# Of every ten operating points, three are held out, as in the contrastive paper. A sweep never sees those.
FOLDS = 10
HELD_OUT, LEARNING = range(3), range(3, FOLDS)
VALIDATION, TUNING = range(3, 5), range(5, FOLDS)

Extend = Callable[[Examples], Examples]  # adds made-up samples


@dataclass(frozen=True)
class TrainResult:
    model: Model
    held_out: Score


def train(
    dataset: Dataset,
    folder: Folder,
    *,
    training: Training = Training(),
    risk: Risk = Risk(),
    defects: Defects = Defects(),
    seed: int = 0,
    compute: Compute | None = None,
) -> TrainResult:
    """Train a model into `folder`. The held-out operating points test it and calibrate it."""
    if risk.calibration_cases:
        raise InputError("calibration cases are for jobs that simulate: `train` calibrates on its held-out cases")
    data, compute = SplitDataset(dataset, seed, defects), compute or Compute()
    training = data.task.settled(training)
    data.to_learn(training, LEARNING)  # refuses now what would fail on a worker

    def fit() -> None:
        model = data.trained(training, LEARNING)
        if is_leader():
            model.calibrated(data.encoded(model, HELD_OUT), risk).save(folder)

    work = partial(compute.train, folder, "Training", fit)
    settings = data.identity | {"training": training.model_dump(), "risk": risk.model_dump()}
    compute.run_job(folder, KIND, settings, work, CARD, inputs=dataset.manifest.get("inputs"))
    model = load_model(folder)
    return TrainResult(model, score_on(model.network, data.encoded(model, HELD_OUT)))


class SplitDataset:
    def __init__(self, dataset: Dataset, seed: int, defects: Defects = Defects()) -> None:
        self.dataset, self.seed, self.defects, self.task = dataset, seed, defects, task_of(dataset)
        self._raw = read_examples(dataset, self.task.reader(self.task.raw_inputs(dataset), defects))
        if (points := self._raw.cases.operating_point.nunique()) < FOLDS:
            raise InputError(f"{dataset.folder} has {points} operating point(s), and at least {FOLDS} are needed")
        # By a seed of its own, so that a sweep and a training run with other seeds still hold out the same points.
        self._fold = self._raw.folds(FOLDS, 0)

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
        part.require_both_classes(f"the training cases of {self.dataset.folder}")
        part = part.trainable()
        if training.imbalance is None:
            return part
        return part[at_imbalance(part.unstable, training.imbalance, np.random.default_rng(self.seed))]

    def encoded(self, model: Model, folds: range) -> Examples:
        return self.task.from_raw(self.dataset, self.part(folds), model.card.design).encoded(model.network.encode)

    def learning(self, training: Training, folds: range, extend: Extend | None = None) -> Iterator[tuple[float, Model]]:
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
        *_, (_, model) = self.learning(training, folds, extend)
        return model
