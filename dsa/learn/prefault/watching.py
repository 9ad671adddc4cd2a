"""Which margins a network watches, and the few indicators that it estimates each from.

A real grid has thousands of features, and a dataset a few thousand points. But one contingency's margin under one
criterion turns on a handful of them, and every run measures it, so they can be found.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dsa.analysis.criteria import Violation
from dsa.analysis.points import MARGINS
from dsa.arrays import Flags, Floats, Ints
from dsa.grids.steady import BUSES, GENERATORS, LINES
from dsa.learn.core.spool import sample
from dsa.learn.prefault.examples import PLACES
from dsa.learn.prefault.indicators import Indicators, moments, squashed
from dsa.settings import Settings
from dsa.sim.results import Status

INPUTS = 16
MOST_WATCHED = 32
FEWEST_RUNS = 8  # that a margin was measured in
NEAR = 1.0  # a margin that never failed is watched if it came this near, in units of its fall from the median
FAR_BELOW = -6.0  # in a margin's own scale. Worse says no more of where the limit lies
MOST_VALUES = 2**26  # that the inputs are chosen from
# The column that names who is to blame for a failure, and their features. So many of them are read in any case.
BLAMED: dict[Violation | None, tuple[str, tuple[str, ...]]] = {
    Violation.ANGLE: ("critical_machines", GENERATORS),
    Violation.VOLTAGE: ("lowest_voltage_bus", BUSES[:1]),
}
SUSPECTS = 2
MEMBERS = 3  # estimators of each margin. Each chooses its inputs from a share of the points, so that they err apart
SHARE = 0.9
RIDGE = 1e-3  # an indicator that the chosen ones explain to within this share adds little
MEASURED = [check for check in Violation if check not in (Violation.UNSETTLED, Violation.FAILED)]


class Watched(Settings):
    check: Violation | None  # None for whatever no watched margin explains, such as a run that does not settle
    contingency: str | None  # None for the least margin of those that have no entry of their own
    failures: int = 0  # in training
    inputs: tuple[tuple[str, ...], ...] = ()  # the indicators of each of its estimators, the most telling first

    def telling(self, count: int) -> list[str]:
        """The inputs that its estimators chose first."""
        by_rank = (name for names in zip(*self.inputs, strict=True) for name in names)
        return list(dict.fromkeys(by_rank))[:count]

    def __str__(self) -> str:
        return f"{self.contingency or 'Other contingencies'}: {self.check}" if self.check else "Any other violation"


def watch(cases: pd.DataFrame, features: Sequence[str], inputs: Floats) -> list[Watched]:
    """The margins that failed most often or came nearest to it, and what is left of each check."""
    own = {
        Watched(check=check, contingency=column.removeprefix(MARGINS[check])): _remoteness(cases[column].to_numpy())
        for check in MEASURED
        for column in cases.columns[cases.columns.str.startswith(MARGINS[check])]
    }
    watched = sorted((margin for margin in own if own[margin] < NEAR), key=own.__getitem__)[:MOST_WATCHED]
    rests = [Watched(check=check, contingency=None) for check in MEASURED]
    least = margins_of(watched + rests, cases).T[len(watched) :]
    watched += [rest for rest, margin in zip(rests, least, strict=True) if _remoteness(margin) < NEAR]
    watched.append(Watched(check=None, contingency=None))
    margins, indicators = margins_of(watched, cases), Indicators(features)
    rows = sample(np.arange(len(cases)), MOST_VALUES // len(indicators.names))
    values = indicators(inputs[rows])
    targets = _for_choosing(scaled(margins, *scales(watched, margins)), angles(watched))
    place = {name: k for k, name in enumerate(indicators.names)}
    suspects = [
        [place[name] for name in _suspects(one, cases, margin < 0) if name in place]
        for one, margin in zip(watched, margins.T, strict=True)
    ]
    targets = np.repeat(targets[rows], MEMBERS, axis=1)
    targets[np.random.default_rng(0).random(targets.shape) > SHARE] = np.nan
    first = [given for given in suspects for _ in range(MEMBERS)]
    chosen = forward_selection(squashed(values, *moments(values)), targets, INPUTS, first)
    names = np.array(indicators.names)[chosen].reshape(len(watched), MEMBERS, INPUTS).tolist()
    failures = (np.isfinite(margins) | [one.check is None for one in watched]) & (margins < 0)
    return [
        one.model_copy(update={"failures": int(count), "inputs": tuple(map(tuple, read))})
        for one, count, read in zip(watched, failures.sum(axis=0), names, strict=True)
    ]


def margins_of(watched: Sequence[Watched], cases: pd.DataFrame) -> Floats:
    """[point, watched]. NaN where nothing is known, and infinite where only the verdict is."""
    own = {MARGINS[one.check] + one.contingency for one in watched if one.check and one.contingency}

    def margin(check: Violation, contingency: str | None) -> Floats:
        if contingency is None:
            rest = cases.columns.str.startswith(MARGINS[check]) & ~cases.columns.isin(own)
            return cases.loc[:, rest].min(axis=1).to_numpy(float)
        ours, angle = cases.reindex(columns=[MARGINS[c] + contingency for c in (check, Violation.ANGLE)]).to_numpy().T
        # Voltages collapse as machines separate, so such a run shows on which side of the limit it lies.
        return np.where((check == Violation.VOLTAGE) & (angle < 0), -np.inf, ours)

    margins = np.full((len(cases), len(watched)), np.nan, np.float32)
    for k, one in enumerate(watched):
        if one.check:
            margins[:, k] = margin(one.check, one.contingency)
    secure, explained = cases.status == Status.STABLE, (margins < 0).any(axis=1)
    margins[:, [one.check is None for one in watched]] = np.select([secure, ~explained], [np.inf, -np.inf], np.nan)[
        :, None
    ]
    return margins


def angles(watched: Sequence[Watched]) -> Floats:
    return np.array([one.check == Violation.ANGLE for one in watched])


def scales(watched: Sequence[Watched], margins: Floats) -> tuple[Floats, Floats, Floats]:
    """Of each margin: the least that a run which holds can have, and its unit in those that hold and that fail.

    The angles' margin leaps at the limit, from a swing's peak to a time to separate. The others pass through zero.
    """
    finite = pd.DataFrame(margins).where(np.isfinite(margins))
    holds, fails, is_angle = finite[finite >= 0], finite[finite < 0], angles(watched)
    unit = np.where(is_angle, holds.std(), np.fmax(holds.std(), holds.median() / 4))
    unit = np.where(unit > 0, unit, np.where(fails.mean() < 0, -fails.mean(), 1))
    floor = np.where(is_angle, holds.quantile(0.002).fillna(0), 0)
    return floor, unit, np.where(is_angle, fails.mean().fillna(-1) / -2, unit)


def scaled(margins: Floats, floor: Floats, unit: Floats, failed_unit: Floats) -> Floats:
    """Each keeps its sign."""
    values = np.where(
        margins < 0, np.maximum(margins / failed_unit, FAR_BELOW), np.maximum((margins - floor) / unit, 0)
    )
    return np.where(np.isinf(margins), margins, values).astype(np.float32)


def forward_selection(values: Floats, targets: Floats, count: int, first: Sequence[Sequence[int]] = ()) -> Ints:
    """[target, count]: one at a time, the column that most improves a least-squares fit to a target's known rows.

    A flow may be too large either way, and what shifts it then helps on one side and harms on the other. So a column
    competes by its value, by its size, and by its value times the sign of the leading column. Each target's `first`
    columns are taken whatever they add.
    """
    leading = _selected(values, targets, np.ones_like(targets), 1, first)[:, 0]
    return _selected(values, targets, np.sign(values[:, leading]), count, first)


def _selected(values: Floats, targets: Floats, sides: Floats, count: int, first: Sequence[Sequence[int]]) -> Ints:
    """All targets go in step, each with an orthogonal basis of what it has chosen."""
    known, sizes = np.isfinite(targets).astype(np.float32), abs(values)

    def products(vectors: Floats) -> Floats:
        return np.vstack([values.T @ vectors, sizes.T @ vectors, values.T @ (sides * vectors)])

    targets, squares = np.nan_to_num(targets), np.tile(np.square(values).T @ known, (3, 1))
    overlap, unexplained = products(targets), squares.copy()
    basis, chosen, new = np.empty((0, *known.shape), np.float32), [], known
    for step in range(count):
        for _ in range(2):  # Gram–Schmidt needs a second pass in single precision
            new = new - (basis * (basis * new).sum(axis=1, keepdims=True)).sum(axis=0)
        new = new / np.maximum(np.linalg.norm(new, axis=0), 1e-3)
        basis, along = np.concatenate([basis, new[None]]), products(new)
        overlap -= along * (new * targets).sum(axis=0)
        unexplained -= along**2
        best = (overlap**2 / (np.maximum(unexplained, 0) + RIDGE * squares + RIDGE)).argmax(axis=0)
        for target, given in enumerate(first):
            if step < len(given):
                best[target] = given[step]
        form, column = np.divmod(best, values.shape[1])
        new = known * np.choose(form, [values[:, column], sizes[:, column], sides * values[:, column]])
        chosen.append(column)
    return np.column_stack(chosen)


def _suspects(margin: Watched, cases: pd.DataFrame, failed: Flags) -> list[str]:
    """What is tripped, and the machines that broke away or the bus that sagged. A few failures cannot find them."""
    cases = cases.reindex(columns=["name", *PLACES]).astype("string").fillna("")
    ours = (cases.name == (margin.contingency or "")).to_numpy(bool)
    names = []
    for trip in cases[ours][:1].itertuples():
        ends = f"{trip.trip_from}-{trip.trip_to}", f"{trip.trip_to}-{trip.trip_from}"
        names += [
            *(f"{LINES[0]}:{line}:{trip.trip_circuit}" for line in ends),
            f"{GENERATORS[0]}:{trip.trip_generator}",
        ]
    place, kinds = BLAMED.get(margin.check, ("name", ()))
    blamed = cases[place][ours & failed].str.split().str[0].value_counts().index[:SUSPECTS]
    return names + [f"{kind}:{equipment}" for equipment in blamed for kind in kinds]


def _remoteness(margin: Floats) -> float:
    """Minus the count of its failures, or else how far it stayed from failing."""
    if failures := (margin < 0).sum():
        return -float(failures)
    known = margin[np.isfinite(margin)]
    fall = np.median(known) - known.min() if len(known) >= FEWEST_RUNS else 0
    return float(known.min() / fall) if fall else np.inf


def _for_choosing(targets: Floats, is_angle: Floats) -> Floats:
    """With a figure in place of each bare verdict, and the angles' leap."""
    highest = np.where(np.isfinite(targets), targets, 1).max(axis=0)
    return np.where(targets == -np.inf, -1, np.minimum(targets, highest) - (is_angle & (targets < 0))).astype(
        np.float32
    )
