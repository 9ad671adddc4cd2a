"""The figures of the evaluation protocol. Shares are in percent, and None where nothing was counted."""

from typing import Any

import numpy as np

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import SPREADS, Examples
from dsa.learn.model import Assessment, Doubt, Model, Verdict
from dsa.learn.trust.drift import NOTICE
from dsa.pmu.disturbance import WINDOW_S
from dsa.sim.results import Status

FAST_CLEARING_S = 0.15

Figures = dict[str, Any]


def percent(flags: Flags) -> float | None:
    return 100 * float(flags.mean()) if len(flags) else None


def score(unstable: Flags, alarm: Flags) -> Figures:
    """How well `alarm` predicts `unstable`."""
    return {
        "cases": len(unstable),
        "accuracy": percent(unstable == alarm),
        "missed": percent(unstable & ~alarm),
        "false_alarms": percent(~unstable & alarm),
        "unstable_share": percent(unstable),
        "unstable_recall": percent(alarm[unstable]),
        "stable_recall": percent(~alarm[~unstable]),
    }


def alarms(logits: Floats) -> Flags:
    """A case that could not be judged raises the alarm."""
    return ~(logits < 0)


def evaluate(model: Model, test: Examples) -> Figures:
    """A model's figures, with the hard cases apart and the baselines that need no training."""
    assessed = model.assess(test.rows, test.dips)
    unstable, alarm = test.unstable, alarms(assessed.logit)
    majority = {"majority": score(unstable, np.full(len(test), unstable.mean() > 0.5))}
    figures = score(unstable, alarm) | {
        **verdict_figures(model, assessed, unstable),
        "failed": int((test.cases.status == Status.FAILED).sum()),
        "confusion": {
            "unstable_caught": int((unstable & alarm).sum()),
            "unstable_missed": int((unstable & ~alarm).sum()),
            "stable_passed": int((~unstable & ~alarm).sum()),
            "stable_alarmed": int((~unstable & alarm).sum()),
        },
    }
    if model.card.design.kind == "prefault":
        return figures | {"baselines": majority}
    fast = (test.cases.duration_s <= FAST_CLEARING_S).to_numpy()
    warning_s = test.cases.separation_s.to_numpy(float) - WINDOW_S
    ahead = unstable & (warning_s > 0)
    gained_s = warning_s[ahead & alarm]
    return figures | {
        "hard_cases": {
            "cleared_fast": score(unstable[fast], alarm[fast]),
            "not_yet_separated": {
                "cases": int(ahead.sum()),
                "unstable_recall": percent(alarm[ahead]),
                "median_warning_s": float(np.median(gained_s)) if len(gained_s) else None,
            },
        },
        "baselines": {
            **majority,
            "angle_threshold": best_threshold(unstable, test.cases[SPREADS[0]].to_numpy()),
            "angle_change_threshold": best_threshold(unstable, test.cases[SPREADS[1]].to_numpy()),
        },
    }


def verdict_figures(model: Model, assessed: Assessment, unstable: Flags) -> Figures:
    """How the three calibrated verdicts fall."""
    verdicts, calibration = assessed.verdict, model.card.calibration
    return {
        "uncertain": percent(verdicts == Verdict.UNCERTAIN),
        "unstable_cleared": percent(verdicts[unstable] == Verdict.STABLE),
        "verdicts": {
            truth: {verdict.value: int((verdicts[rows] == verdict).sum()) for verdict in Verdict}
            for truth, rows in (("stable", ~unstable), ("unstable", unstable))
        },
        "drifted": percent(assessed.reason == Doubt.DRIFT),
        "drift_notice": NOTICE if model.familiar and model.familiar.sustained(assessed.novelty) else None,
        "calibration": (calibration.model_dump() if calibration else {}) | {"statement": model.card.bound},
    }


def best_threshold(unstable: Flags, spread_deg: Floats) -> Figures:
    """Alarm above the threshold that does best on these very cases, so no threshold rule can beat it on them."""
    spread_deg = np.nan_to_num(spread_deg, nan=np.inf)
    thresholds = np.r_[-1, np.unique(spread_deg[np.isfinite(spread_deg)])]
    missed = np.searchsorted(np.sort(spread_deg[unstable]), thresholds, side="right")
    passed = np.searchsorted(np.sort(spread_deg[~unstable]), thresholds, side="right")
    best = thresholds[np.argmax(passed - missed)]
    return score(unstable, spread_deg > best) | {"threshold_deg": float(best)}
