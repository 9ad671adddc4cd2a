"""The bound on missed instability: split conformal prediction, made to hold for the model in hand.

A threshold at the (k + 1)th lowest score of n independent unstable cases clears more than a share `miss_rate` of all
unstable cases with probability P(Binomial(n, miss_rate) <= k). The largest k that keeps this within 1 - `confidence`
is used.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import bdtr, bdtri

from dsa.arrays import Flags, Floats, Ints, Texts
from dsa.learn.core.examples import Examples, joined
from dsa.settings import Settings

FIRST_DRAW = 1024
# Over the fewest unstable cases: the threshold then rests on the second worst, the third, and so on.
NEEDED_SURPLUS, SPARE_SURPLUS = (1.6, 2.1), (3.1, 5, 10)
NEEDED_SHARE, SPARE_SHARE = 0.75, 0.3  # of the cases that a job can afford: the rest are better spent on training
FREAK_SHARE = 0.2  # of the fewest unstable cases: with fewer in a kind, one freak would make every verdict uncertain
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


class KindBound(Settings):
    """What was shown of one kind of event."""

    cases: int
    unstable: int
    called_stable: int  # of those

    def statement(self, risk: Risk) -> str:
        """Too few unstable cases still bound the misses among all cases of the kind, by Clopper and Pearson's limit."""
        share = 100 * bdtri(self.called_stable, self.cases, 1 - risk.confidence / 100)
        seen = f"{self.unstable:,} were unstable and {self.called_stable:,} of those called stable"
        return f"of {self.cases:,} cases, {seen}, so at most {share:.2g}% of all such events are missed"


class LabellerBound(Settings):
    """What random runs of another simulator showed, for all kinds of event together."""

    cases: int
    unstable: int
    recorded: bool  # whether every one was measured by that simulator, and not by our engine

    def statement(self, risk: Risk) -> str:
        """With too few for the miss rate, the threshold clears none of them, which shows a higher one."""
        if not self.unstable:
            return "Nothing is shown for the labeller's simulator: it checked no unstable case."
        shown = max(risk.miss_rate, 100 * bdtri(0, self.unstable, 1 - risk.confidence / 100))
        seen = "its own recordings" if self.recorded else "what PMUs see on gridsa's engine, for want of its recordings"
        return (
            f"On the labeller's simulator, at most {shown:.2g}% of all unstable cases are called stable, with "
            f"{risk.confidence:g}% confidence. That rests on {self.cases:,} of its runs, {self.unstable:,} of them "
            f"unstable, and on {seen}. Those runs also set the threshold, so their own count of misses is no test."
        )


class Calibration(Settings):
    risk: Risk
    scope: str  # the cases and measurements that the bound holds for
    cases: int  # independent ones
    unstable: int
    stable_below: float | None  # the logit; None if there were too few unstable cases
    kinds: dict[str, KindBound] = Field(default_factory=dict)  # where the mix has several
    misfit_deg: float | None = None  # past this, the angles before an event are not of this grid
    labeller: LabellerBound | None = None  # where the model is meant for another simulator than its cases came from

    @classmethod
    def of(cls, logits: Floats, unstable: Flags, risk: Risk, scope: str, kinds: Texts | None = None) -> Self:
        """With several `kinds` of event, the threshold is the lowest that any of them needs."""
        threshold, shown = risk.threshold(logits[unstable]), {}
        if kinds is not None and len(names := np.unique(kinds).tolist()) > 1:
            by_kind = {name: logits[unstable & (kinds == name)] for name in names}
            if threshold is not None:
                threshold = min(threshold, *(_for_kind(found, risk) for found in by_kind.values()))
            for name, found in by_kind.items():
                missed = 0 if threshold is None else (found < threshold).sum()
                shown[name] = KindBound(cases=(kinds == name).sum(), unstable=len(found), called_stable=missed)
        counts = {"cases": len(logits), "unstable": int(unstable.sum())}
        return cls(risk=risk, scope=scope, stable_below=threshold, kinds=shown, **counts)

    def checked(self, logits: Floats, unstable: Flags, recorded: bool) -> Self:
        """With a threshold that also holds for these independent runs of another simulator."""
        theirs = self.risk.threshold(found := logits[unstable])
        theirs = float(np.fmin(found, 0).min(initial=0)) if theirs is None else theirs
        threshold = None if self.stable_below is None else min(self.stable_below, theirs)
        bound = LabellerBound(cases=len(logits), unstable=len(found), recorded=recorded)
        return self.model_copy(update={"stable_below": threshold, "labeller": bound})

    @property
    def statement(self) -> str:
        if self.labeller and self.stable_below is not None:
            return f"{self.labeller.statement(self.risk)} The rest holds for gridsa's engine. {self._own_statement}"
        return self._own_statement

    @property
    def _own_statement(self) -> str:
        risk = self.risk
        whose = "each kind's " * bool(self.kinds)
        bound = f"at most {risk.miss_rate:g}% of {whose}unstable cases are called stable"
        bound += f", with {risk.confidence:g}% confidence"
        had = f"{self.unstable:,} unstable cases among {self.cases:,} independent ones"
        if self.stable_below is not None:
            rare = [
                f" That is not shown for {name.replace('_', ' ')}, which is seldom unstable: {kind.statement(risk)}."
                for name, kind in self.kinds.items()
                if kind.unstable < risk.unstable_needed
            ]
            return f"For {self.scope}, {bound}.{''.join(rare)} Calibration took {had}."
        about = f" (about {risk.unstable_needed * self.cases // self.unstable:,} in all)" if self.unstable else ""
        return (
            f'This model never says "stable". To show that {bound}, it needs {risk.unstable_needed:,} unstable '
            f"cases{about}, each at an operating point of its own that training never saw. It had {had}. "
            "Give it more cases, or allow a higher miss rate."
        )


def _for_kind(logits: Floats, risk: Risk) -> float:
    """A kind with too few unstable cases for the bound has none of them cleared, unless they are too few to go by."""
    if (threshold := risk.threshold(logits)) is not None:
        return threshold
    return float(np.fmin(logits, 0).min()) if len(logits) >= FREAK_SHARE * risk.unstable_needed else 0.0


def independent(examples: Examples) -> Examples:
    """One case of each operating point, drawn whatever its outcome."""
    order = np.random.default_rng(0).permutation(len(examples))
    return examples[np.sort(order[np.unique(examples.cases.operating_point.to_numpy()[order], return_index=True)[1]])]


def draw_calibration(
    label: Callable[[Ints], Examples],
    cases_per_point: int,
    risk: Risk,
    kinds_of: Callable[[Ints], Texts] = lambda ids: np.full(len(ids), ""),
    affordable: int | None = None,
) -> Examples:
    """Label one case of each of many operating points. Only the counts of unstable ones decide when to stop.

    Each kind of event is drawn until it has a bound of its own, the cheapest first, and then until it has a closer one.
    `affordable` is how many cases the whole job has left.
    """
    drawn = _Drawn(label, cases_per_point, kinds_of)
    kinds, needed = np.unique(kinds_of(np.arange(FIRST_DRAW))).tolist(), risk.unstable_needed
    if risk.calibration_cases is not None:
        for kind, part in zip(kinds, np.array_split(range(risk.calibration_cases), len(kinds)), strict=True):
            drawn.add(kind, len(part))
        return drawn.examples
    least = math.ceil(1.2 * needed / RAREST_SHARE)
    most = spare = least * len(kinds)
    if affordable is not None:
        most, spare = max(int(NEEDED_SHARE * affordable), least), int(SPARE_SHARE * affordable)
    for kind in kinds:
        drawn.add(kind, min(FIRST_DRAW, least // len(kinds)))
    kinds.sort(key=lambda kind: drawn.lacking(kind, needed))
    common = [kind for kind in kinds if drawn.unstable[kind] >= RAREST_SHARE * drawn.cases[kind]] or kinds
    for kind in common:
        drawn.reach(needed, [kind], most)

    def improve(surpluses: tuple[float, ...], limit: int) -> None:
        """The threshold is the lowest that any kind needs, so only a step that all of them take is of use."""
        for surplus in surpluses:
            drawn.reach(math.ceil(surplus * needed), [kind for kind in kinds if drawn.unstable[kind] >= needed], limit)

    improve(NEEDED_SURPLUS, most)
    for rare in kinds[len(common) :]:  # all the way or not at all, or the threshold would rest on its worst case
        drawn.reach(math.ceil(NEEDED_SURPLUS[-1] * needed), [rare], spare)
    improve(SPARE_SURPLUS if affordable else (), spare)
    return drawn.examples


class _Drawn:
    """Calibration cases so far, by their kind."""

    def __init__(self, label: Callable[[Ints], Examples], per_point: int, kinds_of: Callable[[Ints], Texts]) -> None:
        self._label, self._per_point, self._kinds_of = label, per_point, kinds_of
        self._parts: list[Examples] = []
        self._next_point = 0
        self.cases: Counter[str] = Counter()
        self.unstable: Counter[str] = Counter()

    @property
    def examples(self) -> Examples:
        return joined(self._parts)

    def lacking(self, kind: str, wanted: int) -> int:
        """So many more cases will probably bring it to the wanted unstable ones."""
        short = wanted - self.unstable[kind]
        return int((short + short**0.5) * self.cases[kind] / max(self.unstable[kind], 1)) if short > 0 else 0

    def reach(self, wanted: int, kinds: list[str], most: int) -> None:
        """Bring each of these kinds to the wanted unstable cases, unless that would take more than `most` in all."""
        while 0 < sum(lacking := [self.lacking(kind, wanted) for kind in kinds]) <= most - self.cases.total():
            for kind, count in zip(kinds, lacking, strict=True):
                self.add(kind, count)

    def add(self, kind: str, count: int) -> None:
        ids = np.empty(0, int)
        while len(ids) < count:  # a point with few cases may have none of this kind
            points = np.arange(self._next_point, self._next_point + count - len(ids))
            members = points[:, None] * self._per_point + np.arange(self._per_point)
            is_kind = (self._kinds_of(members.ravel()) == kind).reshape(members.shape)
            chosen = (is_kind * (1 + np.random.default_rng(self._next_point).random(members.shape))).argmax(axis=1)
            ids = np.r_[ids, members[np.arange(len(points)), chosen][is_kind.any(axis=1)]]
            self._next_point += len(points)
        if count:
            self._parts.append(part := self._label(ids))
            self.cases[kind] += count
            self.unstable[kind] += int(part.unstable.sum())
