"""The default network: a small estimator for each watched margin, which also says how unsure it is.

An estimator gives a `slack`, which is negative where its check fails. For most checks that is the margin itself. A
swing's peak, and the haste of a separation, go as the square root of it. The point's verdict is that of the slack
that is fewest of its own errors above zero.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.losses import StabilityLoss, supervised_contrastive
from dsa.learn.core.networks import Judgement
from dsa.learn.core.spool import Rows, by_chunk, sample
from dsa.learn.core.training import Loss
from dsa.learn.prefault.indicators import Indicators, moments, squashed
from dsa.learn.prefault.points_network import PointsNetwork
from dsa.learn.prefault.watching import Watched, angles, margins_of, scaled, scales

PACE = 8.0  # weights count this many times, since the edge of a secure region is sharp
SPARSITY = 0.7  # the cost of a weight's size, or in fine-tuning of its change, in units of one point's loss
MISFIT_WEIGHT = 0.025  # times the margin weight, beside the cross-entropy of its own verdicts
FREEDOM = 3.0  # of Student's t, which the errors are taken to follow
SHARPNESS = 4.0  # logits per unit of slack, at first
LOG_ERRORS = -4.5, 2.5  # the least and the most


class MarginNetwork(PointsNetwork):
    """Its encoded features are the chosen indicators, and then every feature, which only the drift detector reads."""

    indicator_moments: Tensor
    scales: Tensor
    typical: Tensor  # each slack's mean
    is_angle: Tensor
    reads: Tensor  # [estimator, input]: places among the encoded features
    trust: Tensor  # an input that was chosen later counts for less

    def __init__(self, features: Sequence[str], watched: Sequence[Watched], width: int) -> None:
        super().__init__(features)
        self.margins, self._indicators = watched, Indicators(features)
        place = {name: k for k, name in enumerate(self._indicators.names)}
        self._members = len(watched[0].inputs)
        read = [[place[name] for name in one.inputs[member]] for member in range(self._members) for one in watched]
        self._chosen, reads = np.unique(read, return_inverse=True)
        (count, inputs), hidden = reads.shape, -(-width // 8)
        self.register_buffer("indicator_moments", torch.ones(2, len(self._chosen)))
        self.register_buffer("scales", torch.ones(3, len(watched)))
        self.register_buffer("typical", torch.zeros(count, 1))
        self.register_buffer("is_angle", torch.from_numpy(np.tile(angles(watched), self._members))[:, None], False)
        self.register_buffer("reads", torch.from_numpy(reads), False)
        self.register_buffer("trust", torch.arange(1.0, inputs + 1) ** -0.5, False)

        def weights(*shape: int, spread: float = 0.0) -> nn.Parameter:
            return nn.Parameter(torch.randn(count, *shape) * spread / PACE)

        # The three outputs are the slack, the log of its error, and a shift of the swing's peak.
        self.into, self.into_bias = weights(inputs, hidden, spread=0.5 / inputs**0.5), weights(1, hidden, spread=0.5)
        self.out, self.direct, self.out_bias = weights(hidden, 3, spread=0.01), weights(inputs, 3), weights(1, 3)
        self.laws = weights(5, 1)

    def prepare(self, examples: Examples) -> None:
        super().prepare(examples)
        chosen = by_chunk(lambda inputs: self._indicators(inputs)[:, self._chosen], examples.rows)
        self.indicator_moments[:] = torch.from_numpy(np.array(moments(sample(chosen))))
        self.scales[:] = torch.from_numpy(np.array(scales(self.margins, margins_of(self.margins, examples.cases))))
        typical = np.ma.masked_invalid(self._targets(examples)).mean(axis=0).filled(1)
        self.typical[:, 0] = torch.from_numpy(np.tile(typical, self._members))

    def encode(self, inputs: Floats) -> Floats:
        chosen = squashed(self._indicators(inputs)[:, self._chosen], *self.indicator_moments.numpy())
        return np.hstack([chosen, self.standardised(inputs)]).astype(np.float32)

    def as_reported(self, features: Rows) -> Rows:
        rounding = self.rounding(len(features)) / self.spread.numpy()
        return np.asarray(features) + np.pad(rounding, [(0, 0), (len(self._chosen), 0)]).astype(np.float32)

    def training_arrays(self, examples: Examples) -> tuple[Rows, Flags, Floats]:
        examples = examples.trainable()
        chosen = examples.encoded(lambda features: features[:, : len(self._chosen)].copy())
        return chosen.rows, examples.unstable.copy(), self._targets(examples)

    def loss(self, usual: StabilityLoss, cases: int) -> Loss:
        return partial(self._loss, usual, SPARSITY / cases, [0.0] * len(self._weights))

    def loss_of_change(self, labels: int) -> Loss:
        """For fine-tuning: a weight costs only as it leaves its value."""
        return partial(self._loss, StabilityLoss(), SPARSITY / labels, [one.detach().clone() for one in self._weights])

    @property
    def _weights(self) -> list[Tensor]:
        return [self.into, self.out, self.direct]

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        """Its `margin` is [point, estimator, 4]: the log odds of failing, the log error, and the margin either way."""
        inputs = features.T[self.reads].transpose(1, 2) * self.trust
        hidden = functional.silu(PACE * torch.baddbmm(self.into_bias, inputs, self.into))
        slack, log_error, shift = (
            PACE * (torch.baddbmm(self.out_bias, hidden, self.out) + inputs @ self.direct)
        ).unbind(2)
        slack, log_error = slack + self.typical, (log_error - 0.5).clamp(*LOG_ERRORS)
        sharpness, peak_gain, peak_floor, haste_gain, haste_floor = (PACE * self.laws).unbind(1)
        held = torch.where(self.is_angle, 2 * peak_gain.exp() * _root(slack) + shift + peak_floor - 1, slack)
        failed = torch.where(self.is_angle, haste_floor - haste_gain.exp() * _root(-slack), slack)
        estimates = torch.stack([-SHARPNESS * sharpness.exp() * slack, log_error, held, failed], dim=2)

        slack, variance = (
            slack.unflatten(0, (self._members, -1)),
            (2 * log_error).exp().unflatten(0, (self._members, -1)),
        )
        mean = slack.mean(dim=0)
        errors_below = -mean * (variance + (slack - mean) ** 2).mean(dim=0).rsqrt()
        logits = FREEDOM * torch.asinh(errors_below / 2)  # about those of Student's t
        # What no margin explains has verdicts alone, and so no error.
        logits = torch.cat([logits[:-1], estimates[..., 0].unflatten(0, (self._members, -1))[:, -1:].mean(dim=0)])
        return Judgement(logits.amax(dim=0) + self.caution, estimates.transpose(0, 1), logits.T)

    def _targets(self, examples: Examples) -> Floats:
        return scaled(margins_of(self.margins, examples.cases), *self.scales.numpy())

    def _loss(
        self,
        usual: StabilityLoss,
        cost: float,
        origins: Sequence[Tensor | float],
        network: nn.Module,
        features: Tensor,
        unstable: Tensor,
        margin: Tensor,
    ) -> Tensor:
        judged, margin = network(features), margin.repeat(1, self._members)
        logit, log_error, held, failed = judged.margin.unbind(2)
        fails, measured = margin < 0, margin.isfinite()
        weight = logit.new_tensor(usual.unstable_weight)
        verdict = functional.binary_cross_entropy_with_logits(logit, fails.float(), pos_weight=weight, reduction="none")
        error = (torch.where(fails, failed, held) - margin.where(measured, 0)) / log_error.exp()
        misfit = (FREEDOM + 1) / 2 * torch.log1p(error**2 / FREEDOM) + log_error
        # Weighed by their variance, or an estimator would call the points near its limit noise, and fit the rest.
        emphasis = (2 * log_error.detach()).exp() * measured
        misfit = misfit * emphasis * measured.sum(dim=0) / (emphasis.sum(dim=0) + 1e-6)
        misfit = misfit * usual.margin_weight * MISFIT_WEIGHT
        sizes = PACE * sum((one - origin).abs().sum() for one, origin in zip(self._weights, origins, strict=True))
        loss = (verdict * ~margin.isnan() + misfit * measured).mean(dim=0).sum() + cost * sizes
        if usual.contrastive_weight:
            contrast = supervised_contrastive(judged.embedding, unstable, usual.temperature)
            loss = torch.lerp(loss, contrast, usual.contrastive_weight)
        return loss


def _root(slack: Tensor) -> Tensor:
    """With a rounded corner. The clamp keeps clear of denormal numbers, which a CPU is very slow at."""
    return (functional.softplus(slack.clamp(min=-2), beta=10) + 0.01).sqrt()
