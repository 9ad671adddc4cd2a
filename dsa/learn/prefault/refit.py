"""Fine-tuning the `slack` network on a few dozen labels, with every layer but the last frozen.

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


class _Unknowns(NamedTuple):
    """What is fitted for one slack."""

    kept: float  # share of the old slack
    slack: Floats  # the weights of the terms in its correction
    shift: Floats  # and in the shift of its margin at the limit
    log_excess: float
    log_decay: float

    def flat(self) -> Floats:
        return np.hstack(self)

    @classmethod
    def of(cls, flat: Floats) -> Self:
        slack, shift = np.split(flat[1:-2], 2)
        return cls(flat[0], slack, shift, flat[-2], flat[-1])


def refit(network: PrefaultNetwork, components: Components, examples: Examples) -> None:
    """In place. The examples are encoded, and the solver finished all of them."""
    head, watched = network.head, len(network.watched)
    assert isinstance(head, SlackHead)
    features = torch.tensor(examples.features)
    with torch.no_grad():
        _, old_slacks = head.shifts_and_slacks(network(features).embedding, features)
        limits = head.margins_at_limit().numpy()
    terms = np.c_[np.ones(len(examples)), (examples.features - components.centre) @ components.basis]
    runs = _runs_of_each_slack(examples, network.watched, terms, old_slacks.double().numpy())
    fits = [_averaged_fit(each, limits[k] if k < watched else 0) for k, each in enumerate(runs)]

    # The head's outputs are the watched shifts and then every slack, and it takes features, not components.
    weights = np.array([fit.shift for fit in fits[:watched]] + [fit.slack for fit in fits])
    linear = weights[:, 1:] @ components.basis.T
    constant = weights[:, 0] - linear @ components.centre
    kept = np.array([fit.kept for fit in fits])
    head.soft = False
    head.correct(*(torch.tensor(part).float() for part in (kept, linear, constant)))


def _runs_of_each_slack(examples: Examples, watched: list[str], terms: Floats, old_slacks: Floats) -> list[_Runs]:
    """The watched slacks come first. The free ones have no margins, and a secure point passes them all."""
    first_free = len(watched)
    margins = np.full(old_slacks.shape, np.nan)
    margins[:, :first_free] = examples.cases.reindex(columns=watched)
    failed = margins < 0
    if old_slacks.shape[1] > first_free:  # any other violation falls to the free slack that came nearest to it
        unexplained = np.flatnonzero(examples.unstable & ~failed.any(axis=1))
        failed[unexplained, first_free + old_slacks[unexplained, first_free:].argmin(axis=1)] = True
    known = np.isfinite(margins) | failed
    known[:, first_free:] |= ~examples.unstable[:, None]
    return [
        _Runs(terms[rows], old_slacks[rows, k], failed[rows, k], margins[rows, k]) for k, rows in enumerate(known.T)
    ]


def _averaged_fit(runs: _Runs, limit: float) -> _Unknowns:
    fits, log_evidence = zip(*(_fit(runs, limit, prior) for prior in PRIORS), strict=True)
    return _Unknowns.of(softmax(log_evidence) @ np.array(fits))


def _fit(runs: _Runs, limit: float, prior: Prior) -> tuple[Floats, float]:
    """The most probable unknowns, flat, and the log of the prior's evidence by Laplace's approximation."""
    zeros, ones = np.zeros(runs.terms.shape[1]), np.ones(runs.terms.shape[1] - 1)
    mean = _Unknowns(prior.kept, zeros, zeros, LOG_EXCESS, np.log(DECAY_PER_S)).flat()
    spread = _Unknowns(
        kept=prior.old_slack,
        slack=np.r_[prior.constant, prior.component * ones],
        shift=np.r_[SHIFT_CONSTANT, SHIFT_COMPONENT * ones],
        log_excess=LOG_EXCESS_SPREAD,
        log_decay=LOG_DECAY_SPREAD,
    ).flat()

    # The search is in spreads from the prior's mean, so each unknown is its own misfit to the prior.
    def residuals(x: Floats) -> Floats:
        return np.r_[x, _misfits(runs, limit, mean + spread * x)[0]]

    def jacobian(x: Floats) -> Floats:
        return np.vstack([np.eye(len(x)), _misfits(runs, limit, mean + spread * x)[1] * spread])

    found = least_squares(residuals, np.zeros(len(mean)), jacobian, method="lm", x_scale=1.0, ftol=1e-3)
    _, log_curvature = np.linalg.slogdet(found.jac.T @ found.jac)
    return mean + spread * found.x, prior.log_odds - found.cost - log_curvature / 2


def _misfits(runs: _Runs, limit: float, flat: Floats) -> tuple[Floats, Floats]:
    """Of each verdict and then each margin, in units of its expected error. And their derivatives by the unknowns."""
    fit, failed = _Unknowns.of(flat), runs.failed
    slack_terms = np.c_[runs.old_slack, runs.terms]
    slack = slack_terms @ np.r_[fit.kept, fit.slack]

    # Half the square of a verdict's misfit is its cross-entropy.
    towards_wrong = np.where(failed, 1, -1) / VERDICT_ERROR
    verdict = np.sqrt(2 * np.logaddexp(0, towards_wrong * slack) + 1e-12)
    verdict_by_slack = towards_wrong * expit(towards_wrong * slack) / verdict
    d_verdict = np.zeros((len(slack), len(flat)))
    d_verdict[:, : slack_terms.shape[1]] = slack_terms * verdict_by_slack[:, None]

    # A stable run's margin follows the head's square-root law.
    root = np.sqrt(ROUNDING * np.logaddexp(0, slack / ROUNDING) + ROUNDING**2)
    peak_gap = limit + runs.terms @ fit.shift + MARGIN_AT_UNIT_SLACK * root - 100 * runs.margin
    peak_by_slack = MARGIN_AT_UNIT_SLACK * expit(slack / ROUNDING) / (2 * root)

    # An unstable run's slack is minus the excess that its time to separate implies.
    separation_s = QUICK_SEPARATION_S / np.fmax(abs(runs.margin), 0.05)
    decay = np.exp(fit.log_decay) * separation_s
    excess = failed * np.exp(fit.log_excess - decay)
    excess_error = EXCESS_ERROR + EXCESS_ERROR_SHARE * np.exp(LOG_EXCESS - DECAY_PER_S * separation_s)

    # Either gap passes through asinh, so that outliers count for less.
    error, measured = np.where(failed, excess_error, PEAK_ERROR), np.isfinite(runs.margin)
    gap = np.where(failed, slack + excess, peak_gap) / (error * OUTLIER)
    gap_by_slack = np.where(failed, 1, peak_by_slack)
    d_gap = np.c_[slack_terms * gap_by_slack[:, None], runs.terms * ~failed[:, None], excess, -excess * decay]
    d_gap /= (error * np.hypot(1, gap))[:, None]
    return np.r_[verdict, OUTLIER * np.arcsinh(gap[measured])], np.vstack([d_verdict, d_gap[measured]])
