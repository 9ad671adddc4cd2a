#!/usr/bin/env python3
"""`dsa evaluate`."""

from dsa.analysis.points import require_task
from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.core.examples import read_examples
from dsa.learn.metrics import evaluate as evaluate_model
from dsa.learn.model import Coverage, load_model
from dsa.pmu.defects import Defects
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import DefectOptions, figures_text, verdicts_text
from jobs.options import Output, basis


def evaluate(model: str, dataset: str, /, *, defects: DefectOptions = Defects(), output: Output = Output()) -> str:
    """Measure a model on a labelled dataset.

    Parameters
    ----------
    model
        A model's folder.
    dataset
        A dataset's folder.
    """
    loaded, cases = load_model(lasting_folder(model)), Dataset(lasting_folder(dataset))
    prefault = loaded.card.design.kind == "prefault"
    if prefault and not defects.ideal:
        raise InputError(f"{model} is a pre-fault model, which reads no PMU windows to give defects")
    coverage = Coverage.of_dataset(require_task(cases, points=prefault))
    figures = evaluate_model(loaded, read_examples(cases, loaded.features, defects))
    notes = loaded.card.caveats(cases)
    measured = coverage.recorded if coverage.recorded and defects.ideal else defects
    if measured != loaded.card.conditions:
        notes.append(f"These figures are for {measured}, and the model is calibrated for {loaded.card.conditions}.")
    facts = coverage.facts
    for kind in ("approximations", "warnings"):
        facts[kind] = list(dict.fromkeys(loaded.card.coverage.facts[kind] + facts[kind]))
    lines = [
        figures_text(figures),
        verdicts_text(figures),
        *(f"Baseline, {name.replace('_', ' ')}: {figures_text(rule)}" for name, rule in figures["baselines"].items()),
        *notes,
        *basis(facts),
    ]
    more = {"mix_digest": coverage.mix_digest, "notes": notes, **facts}
    return output.result(figures | more, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
