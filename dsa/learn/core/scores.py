"""How well alarms foretell instability. Shares are in percent, and None where nothing was counted."""

import numpy as np
from pydantic import BaseModel

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork


class Score(BaseModel):
    cases: int
    accuracy: float | None
    missed: float | None  # of all cases, as are the false alarms
    false_alarms: float | None
    unstable_share: float | None
    unstable_recall: float | None
    stable_recall: float | None


class ThresholdScore(Score):
    threshold_deg: float


class Forewarning(BaseModel):
    """Of unstable cases that have not separated after half a second."""

    cases: int
    unstable_recall: float | None
    median_warning_s: float | None


def percent(flags: Flags) -> float | None:
    return 100 * float(flags.mean()) if len(flags) else None


def alarms(logits: Floats) -> Flags:
    """A case that could not be judged raises the alarm."""
    return ~(logits < 0)


def log_losses(unstable: Flags, logits: Floats) -> Floats:
    return np.logaddexp(0, np.where(unstable, -logits, logits))


def score(unstable: Flags, alarm: Flags) -> Score:
    return Score(
        cases=len(unstable),
        accuracy=percent(unstable == alarm),
        missed=percent(unstable & ~alarm),
        false_alarms=percent(~unstable & alarm),
        unstable_share=percent(unstable),
        unstable_recall=percent(alarm[unstable]),
        stable_recall=percent(~alarm[~unstable]),
    )


def score_on(network: NeuralNetwork, encoded: Examples) -> Score:
    return score(encoded.unstable, alarms(network.logits(encoded.rows)))


def best_threshold(unstable: Flags, spread_deg: Floats) -> ThresholdScore:
    """Alarm above the threshold that does best on these very cases, so no threshold rule can beat it on them."""
    spread_deg = np.nan_to_num(spread_deg, nan=np.inf)
    thresholds = np.r_[-1, np.unique(spread_deg[np.isfinite(spread_deg)])]
    missed = np.searchsorted(np.sort(spread_deg[unstable]), thresholds, side="right")
    passed = np.searchsorted(np.sort(spread_deg[~unstable]), thresholds, side="right")
    best = thresholds[np.argmax(passed - missed)]
    return ThresholdScore(**dict(score(unstable, spread_deg > best)), threshold_deg=best)
