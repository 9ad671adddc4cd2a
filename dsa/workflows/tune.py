"""Searching for the best training settings: what is tried, how a trial is scored, and the config that is written."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, get_args

import numpy as np
import tomli_w
from pydantic import BaseModel
from scipy.stats import loguniform, uniform
from sklearn.model_selection import ParameterSampler

from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.learn.core.scores import Score, alarms, log_losses, score
from dsa.learn.core.supervised import Subset, Training
from dsa.learn.core.task import Task
from dsa.pmu.defects import ORDINARY, Defects
from dsa.workflows.compute import Compute
from dsa.workflows.split import SplitDataset

KIND, TRIALS, CONFIG = "sweep", "trials.json", "config.toml"
CHECKS = 8  # times that a trial is scored, and may be stopped
LOSS = "validation_loss"
SPACE = {
    "contrastive_weight": uniform(0, 0.6),
    "temperature": loguniform(0.03, 0.5),
    "augment_share": uniform(0, 1),
    "learning_rate": loguniform(1e-3, 3e-2),
    "width": [32, 64, 128],
    "features": list(get_args(Subset)),
}


class TrialResult(Score):
    settings: dict[str, Any]
    validation_loss: float
    checks: int  # fewer than CHECKS if it was stopped early


class TuneResult(BaseModel):
    trials: list[TrialResult]
    best: TrialResult
    stopped_early: int
    config: str  # the file that holds the best settings


def tune(
    dataset: Dataset,
    folder: Folder,
    *,
    trials: int = 16,
    training: Training = Training(),
    defects: Defects = ORDINARY,
    seed: int = 0,
    compute: Compute | None = None,
) -> TuneResult:
    """Vary whatever `training` was not given. The points that `train` holds out play no part."""
    data, compute = SplitDataset(dataset, seed, defects), compute or Compute()
    tried = candidates(training, data.task.attempts(training, dataset)[0], data.task, trials, seed)
    data.to_learn(training, data.tuning)  # refuses now what would fail on a worker
    data.part(data.validation).require_both_classes(f"the validation cases of {dataset.folder}")
    given = training.model_dump(exclude_unset=True, exclude_none=True)

    def work() -> None:
        scores = compute.tune(partial(_trial, data, training), tried, folder)
        folder.write_json(TRIALS, [{"settings": values, **last} for values, last in zip(tried, scores, strict=True)])

    settings = data.identity | {"training": given, "trials": trials}
    compute.run_job(folder, KIND, settings, work, TRIALS, inputs=dataset.manifest.get("inputs"))
    results = [TrialResult(**stored) for stored in folder.read_json(TRIALS)]
    best = min(results, key=lambda result: (-result.checks, result.validation_loss))
    if not folder.exists(CONFIG):
        folder.write(CONFIG, config_text(given | best.settings, data.task).encode())
    stopped = sum(result.checks < CHECKS for result in results)
    return TuneResult(trials=results, best=best, stopped_early=stopped, config=str(folder / CONFIG))


def candidates(training: Training, usual: Training, task: Task, count: int, seed: int) -> list[dict[str, Any]]:
    """The `usual` settings first, so that a sweep can only improve on them. What `training` was given stays fixed."""
    names = [name for name in SPACE if name not in task.unused_settings]
    first = usual.model_dump(include=set(names))
    space = {name: [first[name]] if name in training.model_fields_set else SPACE[name] for name in names}
    drawn = ParameterSampler(space, count - 1, random_state=seed) if count > 1 else ()
    return [
        first,
        *({k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in values.items()} for values in drawn),
    ]


def config_text(values: Mapping[str, Any], task: Task) -> str:
    """TOML, with a table for each command that can use them."""
    options = {name: name.replace("_", "-") for name in values}
    shared = {options[name]: values[name] for name in SPACE if name in task.bank_settings}
    tables = {"train": {options[name]: values[name] for name in values}}
    return tomli_w.dumps(tables | ({"build-source-bank": shared, "transfer": shared} if shared else {}))


def _trial(data: SplitDataset, training: Training, values: Mapping[str, Any]) -> Iterator[dict[str, float]]:
    """Scores on the validation points, CHECKS times in the course of training."""
    settled = data.task.attempts(Training(**training.model_dump(exclude_unset=True) | dict(values)), data.dataset)[0]
    validation, checks = None, 0
    for done, model in data.epochs(settled, data.tuning):
        validation = validation or data.encoded(model, data.validation)
        while checks < int(done * CHECKS):
            logits, unstable = model.logits(validation.rows), validation.unstable
            losses = np.nan_to_num(log_losses(unstable, logits), nan=np.log(2))
            # Each class counts for half, or a sweep would buy accuracy with missed instability.
            loss = (losses[unstable].mean() + losses[~unstable].mean()) / 2 if np.isfinite(logits).any() else 1e9
            checks += 1
            yield score(unstable, alarms(logits)).model_dump() | {LOSS: float(loss), "checks": checks}
