"""What `dsa tune` tries, how a trial is scored, and the config that it writes. `cluster.tune` runs the trials."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.stats import loguniform, uniform
from sklearn.model_selection import ParameterSampler

from dsa.learn.core.supervised import Training
from dsa.learn.metrics import alarms, score
from dsa.learn.postfault.methods import DefaultMethod
from dsa.learn.prefault.features import SUBSETS
from dsa.workflows.train import TUNING, VALIDATION, Material

CHECKS = 8  # times that a trial is scored, and may be stopped
LOSS = "validation_loss"
SPACE = {
    "contrastive_weight": uniform(0, 0.6),
    "temperature": loguniform(0.03, 0.5),
    "augment_share": uniform(0, 1),
    "learning_rate": loguniform(1e-3, 3e-2),
    "width": [32, 64, 128],
    "features": list(SUBSETS),
}


def candidates(training: Training, prefault: bool, count: int, seed: int) -> list[dict[str, Any]]:
    """The defaults first, so that a sweep can only improve on them. Whatever `training` was given stays fixed."""
    names = [name for name in SPACE if prefault or name != "features"]
    first = training.settled(prefault).model_dump(include=set(names))
    space = {name: [first[name]] if name in training.model_fields_set else SPACE[name] for name in names}
    drawn = ParameterSampler(space, count - 1, random_state=seed) if count > 1 else ()
    return [
        first,
        *({k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in values.items()} for values in drawn),
    ]


def trial(material: Material, training: Training, values: Mapping[str, Any]) -> Iterator[dict[str, float]]:
    """Scores on the validation points, CHECKS times in the course of training."""
    settled = Training(**training.model_dump(exclude_unset=True) | dict(values)).settled(material.prefault)
    validation, checks = None, 0
    for done, model in material.learning(settled, TUNING):
        validation = validation or material.examples(model, VALIDATION).encoded(model.network.encode)
        while checks < int(done * CHECKS):
            logits, unstable = model.logits(validation.rows), validation.unstable
            losses = np.nan_to_num(np.logaddexp(0, np.where(unstable, -logits, logits)), nan=np.log(2))
            # Each class counts for half, or a sweep would buy accuracy with missed instability.
            loss = (losses[unstable].mean() + losses[~unstable].mean()) / 2 if np.isfinite(logits).any() else 1e9
            checks += 1
            yield score(unstable, alarms(logits)) | {LOSS: float(loss)}


def config_text(values: Mapping[str, Any], prefault: bool) -> str:
    """TOML, with a table for each command. Source banks and transfers make post-fault models only."""
    shared = {} if prefault else {name: values[name] for name in SPACE if name in DefaultMethod.model_fields}
    tables = {"train": values, "build-source-bank": shared, "transfer": shared}
    return "\n".join(
        f"[{command}]\n" + "".join(f"{name.replace('_', '-')} = {json.dumps(value)}\n" for name, value in table.items())
        for command, table in tables.items()
        if table
    )
