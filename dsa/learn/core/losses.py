"""Losses. Each takes a network and the tensors of one batch, and returns a number to minimise."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from dsa.settings import Settings


class StabilityLoss(Settings):
    """Cross-entropy, with the stability margin as a second target and the supervised contrastive term."""

    margin_weight: float = Field(4.0, ge=0)
    contrastive_weight: float = Field(0.0, ge=0, le=1)  # λ
    temperature: float = Field(0.1, gt=0)  # τ
    unstable_weight: float = Field(1.0, gt=0)  # of an unstable case in the cross-entropy

    def __call__(self, network: nn.Module, features: Tensor, unstable: Tensor, margin: Tensor) -> Tensor:
        """`margin` is NaN where it is not known."""
        judged = network(features)
        weight = features.new_tensor(self.unstable_weight)
        loss = functional.binary_cross_entropy_with_logits(judged.logit, unstable.float(), pos_weight=weight)
        if self.contrastive_weight:
            contrast = supervised_contrastive(judged.embedding, unstable, self.temperature)
            loss = torch.lerp(loss, contrast, self.contrastive_weight)
        if self.margin_weight:
            target = torch.where(margin.isnan(), judged.margin.detach(), margin)
            loss = loss + self.margin_weight * functional.smooth_l1_loss(judged.margin, target, beta=0.1)
        return loss


def supervised_contrastive(embeddings: Tensor, classes: Tensor, temperature: float) -> Tensor:
    """Pulls a class together on the unit sphere (Khosla et al., 2020). A case alone in its class is no anchor."""
    unit = functional.normalize(embeddings, dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    log_share = (unit @ unit.T / temperature).masked_fill(itself, -1e9).log_softmax(dim=1)
    positives = (classes[:, None] == classes) & ~itself
    counts = positives.sum(dim=1)
    per_anchor = -(log_share * positives).sum(dim=1) / counts.clamp(min=1)
    return per_anchor.sum() / (counts > 0).sum().clamp(min=1)
