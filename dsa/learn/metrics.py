"""A model's figures under the evaluation protocol."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Forewarning, Score, ThresholdScore, alarms, percent, score
from dsa.learn.model import Model
from dsa.learn.trust.verdicts import Assessment, Doubt, Verdict
from dsa.pmu.window import seconds_in
from dsa.sim.results import Status

EARLY_S = 0.25
MOST_UNCERTAIN = 25.0  # percent: past this, a model is of little use


class LookScore(BaseModel):
    """Of the verdicts that stand at one look, in percent of the cases."""

    time_s: float
    accuracy: float | None
    uncertain: float | None


class KindScore(BaseModel):
    """Of one kind of event."""

    cases: int
    unstable: int
    called_stable: int  # of those, at any look
    accuracy: float | None
    uncertain: float | None
    decided_early: float | None  # percent that have a verdict by EARLY_S
    median_verdict_s: float | None  # of those that get one


class Evaluation(Score):
    """An unstable case that was called stable at any look counts as that, even if the verdict was withdrawn."""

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
    doubts: dict[str, int] = Field(default_factory=dict)  # the uncertain verdicts, by their reason
    # After a fault only.
    looks: list[LookScore] = Field(default_factory=list)
    kinds: dict[str, KindScore] = Field(default_factory=dict)
    median_verdict_s: float | None = None
    unseen: dict[str, int] = Field(default_factory=dict)  # by the truth: cases that did not set the trigger off
    machine_named: float | None = None  # percent of the true alarms that name the machine which swings farthest

    @property
    def notice_of_use(self) -> str | None:
        if (self.uncertain or 0) <= MOST_UNCERTAIN:
            return None
        cause = f' The commonest reason is "{max(self.doubts, key=self.doubts.__getitem__)}".' if self.doubts else ""
        return f"This model is of little use: it leaves {self.uncertain:.0f}% of these cases uncertain.{cause}"


def evaluate(model: Model, test: Examples) -> Evaluation:
    """On encoded cases, with the hard ones apart and the baselines that need no training."""
    seen = test.observation
    told, card, unstable = model.follow(*seen), model.card, test.unstable
    _, novelty, standing, reasons = (part[:, -1] for part in told)
    cleared = unstable & (told.verdict == Verdict.STABLE).any(axis=1)
    verdicts, alarm = np.where(cleared, Verdict.STABLE.value, standing), _alarms(told)[:, -1]
    times_s = seconds_in(np.array(model.looks[: told.logit.shape[1]]))
    raised = told.verdict == Verdict.UNSTABLE
    alarm_s = np.where(raised.any(axis=1), times_s[raised.argmax(axis=1)], np.where(alarm, times_s[-1], np.nan))
    reasons, counts = np.unique(
        [reason.partition(":")[0] for reason in reasons[verdicts == Verdict.UNCERTAIN]], return_counts=True
    )
    return Evaluation(
        **dict(score(unstable, alarm)),
        uncertain=percent(verdicts == Verdict.UNCERTAIN),
        unstable_cleared=percent(cleared[unstable]),
        verdicts={
            truth: {verdict.value: (verdicts[rows] == verdict).sum() for verdict in Verdict}
            for truth, rows in (("stable", ~unstable), ("unstable", unstable))
        },
        drifted=percent(told.reason[:, -1] == Doubt.DRIFT),
        drift_notice=model.drift_notice(novelty),
        calibration=(card.calibration.model_dump() if card.calibration else {}) | {"statement": card.bound},
        failed=(test.cases.status == Status.FAILED).sum(),
        confusion={
            "unstable_caught": (unstable & alarm).sum(),
            "unstable_missed": (unstable & ~alarm).sum(),
            "stable_passed": (~unstable & ~alarm).sum(),
            "stable_alarmed": (~unstable & alarm).sum(),
        },
        hard_cases=card.task.hard_cases(test, alarm_s),
        baselines={"majority": score(unstable, np.full(len(test), unstable.mean() > 0.5))} | card.task.baselines(test),
        doubts=dict(zip(reasons.tolist(), counts.tolist(), strict=True)),
        **({} if seen.checks is None else _over_time(model, test, told, times_s, cleared)),
    )


def _over_time(model: Model, test: Examples, told: Assessment, times_s: Floats, cleared: Flags) -> dict[str, Any]:
    unstable, decided = test.unstable, told.verdict != Verdict.UNCERTAIN
    right = _alarms(told) == unstable[:, None]
    verdict_s = np.where(decided.any(axis=1), times_s[decided.argmax(axis=1)], np.nan)

    def of_kind(members: Flags) -> KindScore:
        return KindScore(
            cases=members.sum(),
            unstable=unstable[members].sum(),
            called_stable=cleared[members].sum(),
            accuracy=percent(right[members, -1]),
            uncertain=percent(~(decided[:, -1] | cleared)[members]),
            decided_early=percent(verdict_s[members] <= EARLY_S),
            median_verdict_s=_median(verdict_s[members]),
        )

    raised, kinds, unseen = told.verdict == Verdict.UNSTABLE, test.kinds, ~test.cases.seen.to_numpy(bool)
    caught = np.flatnonzero(raised[:, -1] & (test.cases.plant > 0))
    named = model.network.at_risk(test.rows[caught])[np.arange(len(caught)), raised[caught].argmax(axis=1)]
    return {
        "looks": [
            LookScore(time_s=round(time_s, 3), accuracy=percent(right[:, k]), uncertain=percent(~decided[:, k]))
            for k, time_s in enumerate(times_s)
        ],
        "kinds": {kind: of_kind(kinds == kind) for kind in np.unique(kinds).tolist() if kind},
        "median_verdict_s": _median(verdict_s),
        "unseen": {"stable": (unseen & ~unstable).sum(), "unstable": (unseen & unstable).sum()},
        "machine_named": percent((named == test.cases.plant.to_numpy()[caught, None]).any(1)) if named.size else None,
    }


def _alarms(told: Assessment) -> Flags:
    """The best guess, also where the verdict is uncertain."""
    return alarms(told.logit) | (told.verdict == Verdict.UNSTABLE)


def _median(values: Floats) -> float | None:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else None
