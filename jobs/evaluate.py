#!/usr/bin/env python3
"""`dsa evaluate`."""

from dsa.data.dataset import Dataset
from dsa.learn.model import load_model
from dsa.pmu.defects import Defects
from dsa.workflows.evaluate import evaluate_on
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import DefectOptions, figures_text, verdicts_text
from jobs.common.options import Output, basis


def evaluate(model: str, dataset: str, /, *, defects: DefectOptions = Defects(), output: Output = Output()) -> str:
    """Measure a model on a labelled dataset.

    Parameters
    ----------
    model
        A model's folder.
    dataset
        A dataset's folder.
    """
    result = evaluate_on(load_model(lasting_folder(model)), Dataset(lasting_folder(dataset)), defects)
    rules = [f"Baseline, {name.replace('_', ' ')}: {figures_text(rule)}" for name, rule in result.baselines.items()]
    lines = [figures_text(result), verdicts_text(result), *rules, *result.notes, *basis(result.model_dump())]
    return output.result(result.model_dump(), "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
