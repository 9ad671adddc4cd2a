"""The transfer paper's networks: an LSTM autoencoder for each grid, and a fully convolutional classifier."""

from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.learn.core.networks import Judgement, NeuralNetwork
from dsa.pmu.window import ANGLE, FREQUENCY, SAMPLES, VOLTAGE
from dsa.settings import Settings

# The paper gives its errors in per unit and no scaling. These bring the three channels to a like size.
ANGLE_SCALE_DEG = 180.0
FREQUENCY_SCALE_HZ = 2.0
ENCODING_BATCH = 32


class PaperDesign(Settings):
    """The defaults are the paper's sizes."""

    kind: Literal["paper"] = "paper"
    pmus: int = Field(1, ge=1)  # set from the grid
    stride: int = Field(1, ge=1, le=12)  # 1 reads all 120 frames a second, 4 reads 30
    outer_width: int = Field(200, ge=1)
    code_width: int = Field(100, ge=8)
    filters: tuple[int, int, int] = (128, 256, 128)
    kernels: tuple[int, int, int] = (8, 5, 3)

    def build(self) -> "PaperNetwork":
        return PaperNetwork(self)

    def inputs(self, windows: Floats) -> Floats:
        """[case, channel, sample, PMU] as the autoencoder reads them, with angles from the first generator bus's."""
        if windows.shape[3] != self.pmus:
            raise InputError(f"this model reads {self.pmus} PMUs of its own grid, and the data has {windows.shape[3]}")
        scaled = windows[:, :, self.stride : SAMPLES : self.stride].astype(np.float32)
        scaled[:, VOLTAGE] -= 1
        scaled[:, ANGLE] = (scaled[:, ANGLE] - scaled[:, ANGLE, :, :1]) / ANGLE_SCALE_DEG
        scaled[:, FREQUENCY] = np.tanh(scaled[:, FREQUENCY] / FREQUENCY_SCALE_HZ)  # it spikes where the angle jumps
        return scaled


class Autoencoder(nn.Module):
    """Encodes voltage, angle and frequency separately, each as one vector."""

    def __init__(self, pmus: int, outer: int, code: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.LSTM(a, b, batch_first=True) for a, b in pairwise([pmus, outer, code, code, outer])
        )
        self.output = nn.Linear(outer, pmus)

    def encode(self, trajectories: Tensor) -> Tensor:
        """[case, channel, sample, PMU] to [case, channel, code]."""
        states = self.layers[1](self.layers[0](trajectories.flatten(0, 1))[0])[0]
        return states[:, -1].unflatten(0, trajectories.shape[:2])

    def forward(self, trajectories: Tensor) -> Tensor:
        codes = self.encode(trajectories).flatten(0, 1)[:, None].expand(-1, trajectories.shape[2], -1)
        return self.output(self.layers[3](self.layers[2](codes)[0])[0]).reshape(trajectories.shape)


def reconstruction_error(autoencoder: nn.Module, trajectories: Tensor) -> Tensor:
    """Equation 3, as the root mean square over all values."""
    return (autoencoder(trajectories) - trajectories).square().mean().sqrt()


class Fcnn(nn.Module):
    """Three convolutions and global average pooling (Wang, Yan and Oates, 2017). One logit is a two-class softmax."""

    def __init__(self, filters: tuple[int, ...], kernels: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for (a, b), kernel in zip(pairwise((3, *filters)), kernels, strict=True):
            padding = nn.ZeroPad1d(((kernel - 1) // 2, kernel // 2))
            self.blocks.extend(nn.Sequential(padding, nn.Conv1d(a, b, kernel), nn.BatchNorm1d(b), nn.ReLU()))
        self.head = nn.Linear(filters[-1], 2)

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        embedding = self.blocks(features.unflatten(1, (3, -1))).mean(dim=2)
        logit, margin = self.head(embedding).unbind(dim=1)
        return Judgement(logit, margin, embedding)


class PaperNetwork(NeuralNetwork):
    """The features are the autoencoder's three vectors, end to end. Only the classifier moves between grids."""

    def __init__(self, design: PaperDesign) -> None:
        super().__init__()
        self.autoencoder = Autoencoder(design.pmus, design.outer_width, design.code_width)
        self.classifier = Fcnn(design.filters, design.kernels)

    def encode(self, inputs: Floats) -> Floats:
        with torch.inference_mode():
            batches = torch.from_numpy(inputs).split(ENCODING_BATCH)
            return torch.cat([self.autoencoder.encode(batch).flatten(1) for batch in batches]).numpy()

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        return self.classifier(features)
