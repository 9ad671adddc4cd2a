"""From a network's log odds, look by look, to what the operator is told."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dsa.arrays import Floats, Texts
from dsa.pmu import aftermath
from dsa.pmu.window import SAMPLES

# Before the first half second is over, a later look will soon know more, so either verdict needs more evidence.
EARLY_CAUTION, EARLY_ALARM = 1.0, 4.0  # in log odds
STAYS_STABLE = 2.0  # "stable" is withdrawn once the log odds have risen this far past the threshold


class Verdict(StrEnum):
    STABLE = "stable"
    UNSTABLE = "unstable"
    UNCERTAIN = "uncertain"


class Doubt(StrEnum):
    """Why a verdict is uncertain."""

    NO_DATA = "too little data"
    DRIFT = "unlike the calibration cases"
    MISFIT = "a PMU's angle does not fit the others': it may be mislabelled, or shifted in phase"
    BLIND = "a silent PMU may be near the fault"
    FAULT_ON = "the voltage has not recovered: a fault may still be on"
    NO_FAULT = "no cleared fault is seen, and the model covers only those"
    SECOND_EVENT = aftermath.SECOND_EVENT
    BEGAN_EARLIER = "the grid was already moving before this event was seen"
    NO_BOUND = "the model is not calibrated to say stable"
    CLOSE = "too close to call"


class Assessment(NamedTuple):
    """One entry per case, or [case, look]."""

    logit: Floats
    novelty: Floats  # above 1, the case is unlike those of the calibration
    verdict: Texts
    reason: Texts  # starts with a Doubt where the verdict is uncertain; otherwise empty


def scores(logits: Floats, looks: Sequence[int], doubts: Texts) -> Floats:
    """[case, look]: what must lie below the calibrated threshold for "stable". NaN where that is ruled out."""
    return np.where(doubts == "", logits + EARLY_CAUTION * _early(looks, logits), np.nan)


def decide(logits: Floats, looks: Sequence[int], doubts: Texts, novelty: Floats, threshold: float | None) -> Assessment:
    """An alarm stands once it is raised. Doubts and drift only take "stable" away, so the bound is safe from them."""
    novel = novelty[:, None] > 1
    raised = np.logical_or.accumulate((logits >= EARLY_ALARM * _early(looks, logits)) & ~novel, axis=1)
    score, limit = scores(logits, looks, doubts), -np.inf if threshold is None else threshold
    was_clear = np.logical_or.accumulate(score < limit, axis=1)
    is_clear = was_clear & (score < min(limit + STAYS_STABLE, 0))

    # Where several doubts hold, the later one is the graver, and takes the other's place.
    reason = np.where(is_clear, "", (Doubt.NO_BOUND if threshold is None else Doubt.CLOSE).value).astype(object)
    reason = np.where(doubts == "", reason, doubts)
    reason = np.where(novel & ~np.char.startswith(doubts.astype(str), Doubt.NO_DATA), Doubt.DRIFT.value, reason)
    reason[~np.isfinite(logits)] = Doubt.NO_DATA.value
    reason[raised] = ""
    verdict = np.select([raised, reason == ""], [Verdict.UNSTABLE.value, Verdict.STABLE.value], Verdict.UNCERTAIN.value)
    return Assessment(logits, np.broadcast_to(novelty[:, None], logits.shape), verdict.astype(object), reason)


def _early(looks: Sequence[int], logits: Floats) -> Floats:
    return np.float32(1) * (np.array(looks[: logits.shape[1]]) < SAMPLES)
