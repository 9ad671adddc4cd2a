"""The `slack` network's last layer, which learns where each critical contingency's stability ends.

Insecure points are rare, but every secure one shows how near it came. A first swing peaks short of its unstable
equilibrium by the square root of the energy to spare. So the head estimates a `slack` for each watched contingency,
fits that square-root law to the simulated margins, and calls a point insecure where any slack runs out.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsa.learn.core.networks import Judgement

SHARPNESS = 20.0  # logits per unit of slack
MARGIN_AT_UNIT_SLACK = 20.0  # margins are in percent here
LIMIT_SCALE = 5.0  # how readily the margin at the limit differs between contingencies
ROUNDING = 0.01  # of the square root's corner, in slack


class SlackHead(nn.Module):
    floor: Tensor  # about the least margin that a secure point has

    def __init__(self, width: int, features: int, watched: int, free: int, soft: bool) -> None:
        super().__init__()
        self._watched, self.soft = watched, soft
        self.register_buffer("floor", torch.zeros(()))
        self.limit = nn.Parameter(torch.zeros(watched))
        self.outputs = nn.Linear(width + features, 2 * watched + free)  # a slack is mostly linear in the features
        nn.init.zeros_(self.outputs.weight[:, width:])

    def forward(self, embedding: Tensor, features: Tensor) -> Judgement[Tensor]:
        shift, slack = self.shifts_and_slacks(embedding, features)
        # The clamps keep far-off slacks from underflowing into denormal numbers, which a CPU is very slow at.
        spare = functional.softplus(slack[:, : self._watched].clamp(min=-30 * ROUNDING), beta=1 / ROUNDING)
        margin = self.margins_at_limit() + shift + MARGIN_AT_UNIT_SLACK * (spare + ROUNDING**2).sqrt()
        logits = -SHARPNESS * slack
        logits = torch.maximum(logits, logits.detach().amax(dim=1, keepdim=True) - 30)
        return Judgement(logits.logsumexp(dim=1) if self.soft else logits.amax(dim=1), margin, embedding)

    def shifts_and_slacks(self, embedding: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """A shift moves a watched contingency's margin at the limit from point to point. The free slacks come last."""
        shift, slack = self.outputs(torch.cat([embedding, features], dim=1)).tensor_split([self._watched], dim=1)
        return shift, slack + 1

    def margins_at_limit(self) -> Tensor:
        return self.floor + LIMIT_SCALE * self.limit

    @torch.no_grad()
    def correct(self, kept: Tensor, linear: Tensor, constant: Tensor) -> None:
        """Keep this share of each slack and none of any shift. Then add to the shifts and slacks, from the features."""
        weight, bias, watched = self.outputs.weight, self.outputs.bias, self._watched
        share = functional.pad(kept, (watched, 0))
        weight *= share[:, None]
        weight[:, -linear.shape[1] :] += linear
        bias[:] = share * bias + constant
        bias[watched:] += kept - 1


class PlainHead(nn.Module):
    """The paper's. One logit is a two-class softmax."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.outputs = nn.Linear(width, 1)

    def forward(self, embedding: Tensor, features: Tensor) -> Judgement[Tensor]:
        return Judgement(self.outputs(embedding)[:, 0], embedding[:, :0], embedding)
