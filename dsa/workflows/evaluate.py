"""Measuring a model on a labelled dataset."""

from dsa.data.dataset import Dataset
from dsa.grids.grid import LoadModel
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import read_examples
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
    figures = evaluate(model, read_examples(dataset, card.task.reader(model.features, defects)))
    notes = card.caveats(dataset)
    if (measured := theirs.measured(defects)) != card.conditions:
        notes.append(f"These figures are for {measured}, and the model is calibrated for {card.conditions}.")
    facts = card.coverage.facts_with(theirs.approximations, theirs.warnings) | {"load_model": theirs.load_model}
    return DatasetEvaluation(**dict(figures), mix_digest=theirs.mix_digest, notes=notes, **facts)
