"""The bound on missed instability: split conformal prediction, made to hold for the model in hand.

A threshold at the (k + 1)th lowest score of n independent unstable cases clears more than a share `miss_rate` of all
unstable cases with probability P(Binomial(n, miss_rate) <= k). The largest k that keeps this within 1 - `confidence`
is used.
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import bdtr

from dsa.arrays import Flags, Floats, Ints
from dsa.learn.core.examples import Examples, joined
from dsa.settings import Settings

FIRST_DRAW = 1024
SURPLUS = 2.1  # over the fewest unstable cases: the threshold then rests on the third worst, and fewer are uncertain
RAREST_SHARE = 0.05  # of unstable cases, down to which drawing goes on until the bound has enough


class Risk(Settings):
    miss_rate: float = Field(1.0, ge=0.01, le=50)
    """Percent of unstable cases that may be called stable."""
    confidence: float = Field(95.0, ge=50, le=99.999)
    """In percent, that this holds for the model in hand."""
    calibration_cases: int | None = Field(None, ge=1, le=1_000_000)
    """Cases to simulate for that bound, each at an operating point of its own. By default, as many as it needs."""

    @property
    def unstable_needed(self) -> int:
        return math.ceil(math.log1p(-self.confidence / 100) / math.log1p(-self.miss_rate / 100))

    def threshold(self, logits: Floats) -> float | None:
        """From the logits of independent unstable cases; None if they are too few. A case at it is not cleared."""
        count = len(logits)
        allowed = np.count_nonzero(bdtr(np.arange(count), count, self.miss_rate / 100) <= 1 - self.confidence / 100)
        # A case that cannot be judged is never cleared, and neither is one that is likelier unstable than not.
        return float(np.sort(np.fmin(logits, 0))[allowed - 1]) if allowed else None


class Calibration(Settings):
    risk: Risk
    scope: str  # the cases and measurements that the bound holds for
    cases: int  # independent ones
    unstable: int
    stable_below: float | None  # the logit; None if there were too few unstable cases

    @classmethod
    def of(cls, logits: Floats, unstable: Flags, risk: Risk, scope: str) -> Self:
        threshold = risk.threshold(logits[unstable])
        return cls(risk=risk, scope=scope, cases=len(logits), unstable=int(unstable.sum()), stable_below=threshold)

    @property
    def statement(self) -> str:
        risk = self.risk
        bound = f"at most {risk.miss_rate:g}% of unstable cases are called stable, with {risk.confidence:g}% confidence"
        had = f"{self.unstable:,} unstable cases among {self.cases:,} independent ones"
        if self.stable_below is not None:
            return f"For {self.scope}, {bound}. Calibration took {had}."
        about = f" (about {risk.unstable_needed * self.cases // self.unstable:,} in all)" if self.unstable else ""
        return (
            f'This model never says "stable". To show that {bound}, it needs {risk.unstable_needed:,} unstable '
            f"cases{about}, each at an operating point of its own that training never saw. It had {had}. "
            "Give it more cases, or allow a higher miss rate."
        )


def independent(examples: Examples) -> Examples:
    """One case of each operating point, drawn whatever its outcome."""
    order = np.random.default_rng(0).permutation(len(examples))
    return examples[np.sort(order[np.unique(examples.cases.operating_point.to_numpy()[order], return_index=True)[1]])]


def draw_calibration(label: Callable[[Ints], Examples], cases_per_point: int, risk: Risk) -> Examples:
    """Label one case of each of many operating points. Only the count of unstable ones decides when to stop."""

    def labelled(start: int, stop: int) -> Examples:
        members = np.random.default_rng(start).integers(cases_per_point, size=stop - start)
        return label(np.arange(start, stop) * cases_per_point + members)

    if risk.calibration_cases is not None:
        return labelled(0, risk.calibration_cases)
    wanted, most = math.ceil(SURPLUS * risk.unstable_needed), math.ceil(1.2 * risk.unstable_needed / RAREST_SHARE)
    examples = labelled(0, min(FIRST_DRAW, most))
    while (found := int(examples.unstable.sum())) < wanted and len(examples) < most:
        if found < RAREST_SHARE / 2 * len(examples):  # out of reach
            break
        more = max(32, (wanted - found) * len(examples) // found)
        examples = joined([examples, labelled(len(examples), min(len(examples) + more, most))])
    return examples
