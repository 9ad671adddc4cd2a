"""A dataset of either task, read once and split by operating point for training, tuning and testing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dsa.analysis.points import SECURE, holds_points
from dsa.arrays import Floats
from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.steady import of_kinds
from dsa.learn.core.examples import Examples, read_examples
from dsa.learn.core.networks import ScaleFreeDesign
from dsa.learn.core.spool import sample
from dsa.learn.core.supervised import Training, learn, lessons
from dsa.learn.core.training import fresh_network, is_leader
from dsa.learn.model import Card, Coverage, Design, Model
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects

# Of every ten operating points, three are held out, as in the contrastive paper. A sweep never sees those.
FOLDS = 10
HELD_OUT, LEARNING = range(3), range(3, FOLDS)
VALIDATION, TUNING = range(3, 5), range(5, FOLDS)

Extend = Callable[[Examples], Examples]  # adds made-up samples


class Material:
    def __init__(self, dataset: Dataset, seed: int, defects: Defects | None = None) -> None:
        self.dataset, self.seed, self.defects = dataset, seed, defects or Defects()
        self.prefault = holds_points(dataset)
        if self.prefault:
            if not self.defects.ideal:
                raise InputError(f"{dataset.folder} holds operating points, which have no PMU windows to give defects")
            self._columns = of_kinds(dataset.shard_rows(dataset.shard_names[0]).columns)
            self._examples = read_examples(dataset, partial(_values, self._columns))
        else:
            self._examples = read_examples(dataset, ScaleFreeDesign().inputs, self.defects)
        if (points := self._examples.cases.operating_point.nunique()) < FOLDS:
            raise InputError(f"{dataset.folder} has {points} operating point(s), and at least {FOLDS} are needed")
        # By a seed of its own, so that a sweep and a training run with other seeds still hold out the same points.
        self._fold = self._examples.folds(FOLDS, 0)

    @property
    def identity(self) -> dict[str, Any]:
        """What a result depends on, besides the training settings."""
        data = self.dataset.manifest["settings"] | {"cases": len(self._examples)}
        return {"dataset": data, "seed": self.seed, "defects": self.defects.model_dump()}

    def require_trainable(self, training: Training, folds: range) -> None:
        """Refuse now what would fail on a worker."""
        self.require_both_classes(folds, "training")
        lessons(self._examples[np.isin(self._fold, folds)], training, self.seed)

    def require_both_classes(self, folds: range, what: str) -> None:
        self._examples[np.isin(self._fold, folds)].require_both_classes(f"the {what} cases of {self.dataset.folder}")

    def examples(self, model: Model, folds: range) -> Examples:
        """As inputs of this model's design, not yet encoded."""
        return self._for(model.card.design, self._examples[np.isin(self._fold, folds)])

    def _for(self, design: Design, examples: Examples) -> Examples:
        if not self.prefault:
            return examples
        return examples.encoded(lambda values: design.inputs(pd.DataFrame(values, columns=self._columns)))

    def learning(self, training: Training, folds: range, extend: Extend | None = None) -> Iterator[tuple[float, Model]]:
        """After each epoch, the share of the training that is done, and the model."""
        settings, rows = self.dataset.manifest["settings"], np.flatnonzero(np.isin(self._fold, folds))
        rows = rows[lessons(self._examples[rows], training, self.seed)]
        examples = self._examples[rows]
        design: PrefaultDesign | ScaleFreeDesign = ScaleFreeDesign(width=training.width)
        if self.prefault:
            some = examples[sample(np.arange(len(examples)))]
            table = pd.concat([some.cases, pd.DataFrame(some.features, columns=self._columns)], axis=1)
            shape = {"architecture": training.network, "width": training.width}
            design = PrefaultDesign.for_points(
                table.assign(**{SECURE: ~some.unstable}), training.features, settings, **shape
            )
        examples = self._for(design, examples)
        provenance = {
            "training": training.model_dump(),
            "seed": self.seed,
            "target": settings,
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

    def make_model(self, training: Training, risk: Risk, folder: Folder) -> None:
        model = self.trained(training, LEARNING)
        if is_leader():
            model.calibrated(self.held_out(model), risk).save(folder)

    def held_out(self, model: Model) -> Examples:
        return self.examples(model, HELD_OUT).encoded(model.network.encode)


def _values(columns: list[str], table: pd.DataFrame) -> Floats:
    return table[columns].to_numpy(np.float32)
