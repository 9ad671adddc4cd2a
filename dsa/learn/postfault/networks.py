"""The default network, which serves a grid of any size."""

from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from dsa.arrays import Floats
from dsa.jit import cached_njit
from dsa.learn.core.examples import Inputs
from dsa.learn.core.networks import Judgement, NeuralNetwork, perceptron
from dsa.learn.core.spool import Rows
from dsa.learn.postfault.features import PMU_FEATURES, RANKS, scale_free_features
from dsa.settings import Settings


class ScaleFreeDesign(Settings):
    kind: Literal["scale-free"] = "scale-free"
    width: int = Field(64, ge=4, le=2048)

    def build(self) -> NeuralNetwork:
        return ScaleFreeNetwork(self.width)

    @property
    def inputs(self) -> Inputs:
        """From windows to inputs. A plain function, so that simulation workers need not load torch."""
        return scale_free_features


class ScaleFreeNetwork(NeuralNetwork):
    """One encoder for every PMU, pooled across them, so the same weights serve 3 generators or 3000."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = perceptron([PMU_FEATURES, width, width])
        self.body = perceptron([width, 2 * width, width])
        self.head = nn.Linear(width, 2)

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        encoded = self.encoder(features.unflatten(1, (RANKS, PMU_FEATURES)))
        embedding = self.body(encoded.max(dim=1).values)
        logit, margin = self.head(embedding).unbind(dim=1)
        return Judgement(logit, margin, embedding)

    def logits(self, features: Rows) -> Floats:
        """One live case goes through Numba: calling torch would nearly double the time to its verdict."""
        if len(features) != 1:
            return super().logits(features)
        return _one_logit(np.array(features, np.float32).reshape(RANKS, PMU_FEATURES), *self._arrays)

    def train(self, mode: bool = True) -> Self:
        vars(self).pop("_arrays", None)  # in a copy of the network they are no longer views of its weights
        return super().train(mode)

    @cached_property
    def _arrays(self) -> list[tuple[tuple[Floats, Floats], ...]]:
        parts = [
            [layer for layer in part if isinstance(layer, nn.Linear)] for part in (self.encoder, self.body, [self.head])
        ]
        return [tuple((layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in part) for part in parts]


@cached_njit(nogil=True)
def _one_logit(values: Floats, encoder: Any, body: Any, head: Any) -> Floats:
    encoded = _perceptron(values, encoder)
    for rank in range(1, RANKS):
        encoded[0] = np.maximum(encoded[0], encoded[rank])
    weight, bias = head[0]
    return (weight @ _perceptron(encoded[:1].copy(), body)[0] + bias)[:1]


@cached_njit(error_model="numpy")
def _perceptron(values: Floats, layers: Any) -> Floats:
    for weight, bias in layers:
        values = values @ weight.T + bias
        values = values / (np.float32(1) + np.exp(-values))
    return values
