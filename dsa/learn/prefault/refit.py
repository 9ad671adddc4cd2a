"""Fine-tuning the default network on a few dozen labels, with every layer but the last frozen.

In a new domain each slack is nearly linear in the new points' principal components. So each is fitted on its own, to
those and to the old slack. Every simulation counts: a stable one by its peak angle, and an unstable one by how soon it
separated. Whether the old slack is still right, needs correcting or is no guide is for the labels to say: it is fitted
under each of those priors, and the fits are averaged by their evidence.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import least_squares
from scipy.special import expit, softmax

from dsa.analysis.security import QUICK_SEPARATION_S
from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.prefault.heads import MARGIN_AT_UNIT_SLACK, ROUNDING, SlackHead
from dsa.learn.prefault.networks import PrefaultNetwork, principal_axes

AXES = 24
LEAST_VARIANCE = 3e-3  # of the total: axes with less count for less


class Prior(NamedTuple):
    """A slack is `kept` times the old one, plus a correction whose weights have these spreads."""

    kept: float
    constant: float
    component: float
    old_slack: float
    log_odds: float


PRIORS = (Prior(0, 1, 0.2, 0.01, 0), Prior(1, 0.3, 0.1, 0.1, 2), Prior(1, 0.002, 0.0005, 0.02, 6))
# Spreads of the weights that give the margin at the limit, in percent.
SHIFT_CONSTANT, SHIFT_COMPONENT = 10.0, 1.5
# A swing that only just fails lingers at the unstable equilibrium, for a time that goes as the log of its excess.
LOG_EXCESS, DECAY_PER_S = 2.0, 3.0
LOG_EXCESS_SPREAD, LOG_DECAY_SPREAD = 1.0, 0.3
# How well a simulation fixes the slack: by its verdict, by its peak in percent, and by its time to separate.
VERDICT_ERROR, PEAK_ERROR, EXCESS_ERROR, EXCESS_ERROR_SHARE = 0.1, 2.0, 0.02, 0.1
OUTLIER = 3.0  # errors of more than this many spreads count for less


class Components(NamedTuple):
    """Of the new domain's unlabelled points, in terms of the network's encoded features."""

    centre: Floats
    basis: Floats  # [feature, component]

    @classmethod
    def of(cls, network: PrefaultNetwork, inputs: Floats) -> Self:
        centre, spread = network.moments(inputs)
        variance, axes = principal_axes((inputs - centre) / spread, AXES)
        per_input = axes / spread / np.sqrt(variance + LEAST_VARIANCE * inputs.shape[1])[:, None]
        return cls(network.encode(centre), network.per_feature(per_input).T)


class _Runs(NamedTuple):
    """What the labels say of one slack, with a row for each point that says anything."""

    terms: Floats  # [point, 1 + component]
    old_slack: Floats
    failed: Flags
    margin: Floats  # NaN where only the verdict is known


def refit(network: PrefaultNetwork, components: Components, examples: Examples) -> None:
    """In place. The examples are encoded, and the solver finished all of them."""
    head, (centre, basis), watched = network.head, components, len(network.watched)
    assert isinstance(head, SlackHead)
    features = torch.tensor(examples.features)
    with torch.no_grad():
        old = head.shifts_and_slacks(network(features).embedding, features)[1].double().numpy()
        limits = head.margins_at_limit().numpy()
    margins = np.full(old.shape, np.nan)
    margins[:, :watched] = examples.cases.reindex(columns=network.watched)
    failed = margins < 0
    if old.shape[1] > watched:  # any other violation falls to the free slack that came nearest to foreseeing it
        rows = np.flatnonzero(examples.unstable & ~failed.any(axis=1))
        failed[rows, watched + old[rows, watched:].argmin(axis=1)] = True
    known = np.isfinite(margins) | failed
    known[:, watched:] |= ~examples.unstable[:, None]
    terms = np.c_[np.ones(len(old)), (examples.features - centre) @ basis]
    fits = [
        _average(_Runs(terms[rows], old[rows, k], failed[rows, k], margins[rows, k]), limits[k] if k < watched else 0)
        for k, rows in enumerate(known.T)
    ]
    kept, slacks, shifts = np.split(np.array(fits), [1, 1 + terms.shape[1]], axis=1)
    weights = np.vstack([shifts[:watched], slacks])
    linear = weights[:, 1:] @ basis.T
    head.soft = False
    head.correct(*(torch.tensor(part).float() for part in (kept[:, 0], linear, weights[:, 0] - linear @ centre)))


def _average(runs: _Runs, limit: float) -> Floats:
    """The share of the old slack that is kept, the weights of the terms in the slack, and those in the shift."""
    fits, evidence = zip(*(_fit(runs, limit, prior) for prior in PRIORS), strict=True)
    return softmax(evidence) @ np.array(fits)


def _fit(runs: _Runs, limit: float, prior: Prior) -> tuple[Floats, float]:
    """The most probable weights, and the log of the prior's evidence by Laplace's approximation."""
    count = runs.terms.shape[1]
    spread = np.r_[
        [prior.old_slack, prior.constant, *[prior.component] * (count - 1)],
        [SHIFT_CONSTANT, *[SHIFT_COMPONENT] * (count - 1)],
        [LOG_EXCESS_SPREAD, LOG_DECAY_SPREAD],
    ]
    mean = np.r_[prior.kept, np.zeros(2 * count), LOG_EXCESS, np.log(DECAY_PER_S)]
    found = least_squares(
        lambda x: np.r_[x, _misfits(runs, limit, mean + spread * x)[0]],
        np.zeros(len(mean)),
        lambda x: np.vstack([np.eye(len(x)), _misfits(runs, limit, mean + spread * x)[1] * spread]),
        method="lm",
        x_scale=1.0,
        ftol=1e-3,
    )
    return (mean + spread * found.x)[:-2], prior.log_odds - found.cost - np.linalg.slogdet(found.jac.T @ found.jac)[
        1
    ] / 2


def _misfits(runs: _Runs, limit: float, weights: Floats) -> tuple[Floats, Floats]:
    """Of each verdict and then each margin, in units of its expected error. And their derivatives by the weights."""
    terms, old_slack, failed, margin = runs
    of_slack, of_shift, (log_excess, log_decay) = np.split(weights, [1 + terms.shape[1], -2])
    slack = (slack_terms := np.c_[old_slack, terms]) @ of_slack

    # Half the square of a verdict's misfit is its cross-entropy.
    towards_wrong = np.where(failed, 1, -1) / VERDICT_ERROR
    verdict = np.sqrt(2 * np.logaddexp(0, towards_wrong * slack) + 1e-12)
    d_verdict = np.zeros((len(slack), len(weights)))
    d_verdict[:, : len(of_slack)] = slack_terms * (towards_wrong * expit(towards_wrong * slack) / verdict)[:, None]

    root = np.sqrt(ROUNDING * np.logaddexp(0, slack / ROUNDING) + ROUNDING**2)
    peak = limit + terms @ of_shift + MARGIN_AT_UNIT_SLACK * root
    separation_s = QUICK_SEPARATION_S / np.fmax(abs(margin), 0.05)
    decay = np.exp(log_decay) * separation_s
    excess = failed * np.exp(log_excess - decay)
    by_slack = np.where(failed, 1, MARGIN_AT_UNIT_SLACK * expit(slack / ROUNDING) / (2 * root))
    d_gap = np.c_[slack_terms * by_slack[:, None], terms * ~failed[:, None], excess, -excess * decay]
    excess_error = EXCESS_ERROR + EXCESS_ERROR_SHARE * np.exp(LOG_EXCESS - DECAY_PER_S * separation_s)
    error, measured = np.where(failed, excess_error, PEAK_ERROR), np.isfinite(margin)
    gap = np.where(failed, slack + excess, peak - 100 * margin) / (error * OUTLIER)
    d_gap /= (error * np.hypot(1, gap))[:, None]
    return np.r_[verdict, OUTLIER * np.arcsinh(gap[measured])], np.vstack([d_verdict, d_gap[measured]])
