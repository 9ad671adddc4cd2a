"""A model's figures under the evaluation protocol."""

from typing import Any

import numpy as np
from pydantic import Field

from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Forewarning, Score, ThresholdScore, alarms, percent, score
from dsa.learn.model import Doubt, Model, Verdict
from dsa.sim.results import Status


class Evaluation(Score):
    uncertain: float | None  # percent of the calibrated verdicts
    unstable_cleared: float | None  # percent of unstable cases whose verdict is stable
    verdicts: dict[str, dict[str, int]]  # counts, by the truth and then the verdict
    drifted: float | None
    drift_notice: str | None
    calibration: dict[str, Any]  # the `statement` of the bound, and the fields of any `Calibration`
    failed: int
    confusion: dict[str, int]
    hard_cases: dict[str, Score | Forewarning] = Field(default_factory=dict, exclude_if=lambda cases: not cases)
    baselines: dict[str, ThresholdScore | Score]


def evaluate(model: Model, test: Examples) -> Evaluation:
    """On encoded cases, with the hard ones apart and the baselines that need no training."""
    logits, novelty, verdicts, reasons = model.assess(test.rows, test.dips)
    card, unstable, alarm = model.card, test.unstable, alarms(logits)
    return Evaluation(
        **dict(score(unstable, alarm)),
        uncertain=percent(verdicts == Verdict.UNCERTAIN),
        unstable_cleared=percent(verdicts[unstable] == Verdict.STABLE),
        verdicts={
            truth: {verdict.value: (verdicts[rows] == verdict).sum() for verdict in Verdict}
            for truth, rows in (("stable", ~unstable), ("unstable", unstable))
        },
        drifted=percent(reasons == Doubt.DRIFT),
        drift_notice=model.drift_notice(novelty),
        calibration=(card.calibration.model_dump() if card.calibration else {}) | {"statement": card.bound},
        failed=(test.cases.status == Status.FAILED).sum(),
        confusion={
            "unstable_caught": (unstable & alarm).sum(),
            "unstable_missed": (unstable & ~alarm).sum(),
            "stable_passed": (~unstable & ~alarm).sum(),
            "stable_alarmed": (~unstable & alarm).sum(),
        },
        hard_cases=card.task.hard_cases(test, alarm),
        baselines={"majority": score(unstable, np.full(len(test), unstable.mean() > 0.5))} | card.task.baselines(test),
    )
