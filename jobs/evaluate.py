#!/usr/bin/env python3
"""`dsa evaluate`."""

from dsa.data.dataset import Dataset
from dsa.learn.model import load_model
from dsa.pmu.defects import Defects
from dsa.workflows.evaluate import evaluate_on
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import DefectOptions
from jobs.common.options import Output, basis
from jobs.common.verdicts import baselines_text, guess_text, kinds_text, verdicts_text


def evaluate(model: str, dataset: str, /, *, defects: DefectOptions = Defects(), output: Output = Output()) -> str:
    """Measure a model on a labelled dataset.

    Parameters
    ----------
    model
        A model's folder.
    dataset
        A dataset's folder.
    """
    judged = load_model(lasting_folder(model))
    result = evaluate_on(judged, Dataset(lasting_folder(dataset)), defects)
    lines = [verdicts_text(result, judged.card, result.notes), "", *kinds_text(result), guess_text(result)]
    lines += [*baselines_text(result), *basis(result.model_dump())]
    return output.result(result.model_dump(), "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
