"""Measuring a model on a labelled dataset."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dsa.arrays import Ints
from dsa.data.dataset import Dataset
from dsa.data.shard import Shard
from dsa.grids.grid import LoadModel
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, Reader, read_examples
from dsa.learn.metrics import Evaluation, evaluate
from dsa.learn.model import Model
from dsa.learn.tasks import require_task
from dsa.pmu.defects import Defects


class DatasetEvaluation(Evaluation):
    mix_digest: str | None
    notes: list[str]  # why these figures may not be what a test of the model should show
    load_model: LoadModel | None  # the dataset's
    approximations: list[str]  # of the model's grid and the dataset's, as are the warnings
    warnings: list[str]


def evaluate_on(model: Model, dataset: Dataset, defects: Defects = Defects()) -> DatasetEvaluation:
    card, theirs = model.card, Coverage.of_dataset(dataset)
    require_task(dataset, card.task)
    reader = card.task.reader(model.inputs, defects)
    if model.network.inputs and theirs.pmu_buses != card.coverage.pmu_buses:
        reader = partial(_at_buses, reader, pd.Index(theirs.pmu_buses).get_indexer(card.coverage.pmu_buses))
    figures = evaluate(model, read_examples(dataset, reader).encoded(model.network.encode))
    notes = card.caveats(dataset)
    if not card.conditions.covers(measured := theirs.measured(defects)):
        notes.append(f"These figures are for {measured}, and the model is calibrated for {card.conditions}.")
    facts = card.coverage.facts_with(theirs.approximations, theirs.warnings) | {"load_model": theirs.load_model}
    return DatasetEvaluation(**dict(figures), mix_digest=theirs.mix_digest, notes=notes, **facts)


def _at_buses(reader: Reader, columns: Ints, shard: Shard) -> Examples:
    """For a model that knows its PMUs by their places. One that the dataset lacks, at column -1, is silent."""
    return reader(replace(shard, window=np.where(columns < 0, np.nan, shard.window[..., columns])))
