"""The default network, which serves a grid of any size."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from dsa.learn.core.examples import Inputs
from dsa.learn.core.networks import Judgement, NeuralNetwork, perceptron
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
