"""A pre-fault design, and its networks that read every feature: `slack`, and the paper's MLP, CNN and LSTM."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from dsa.analysis.criteria import ANGLES_ALONE, Criteria
from dsa.analysis.points import MARGIN
from dsa.arrays import Flags, Floats
from dsa.grids.steady import LINES, PAIRS, of_kinds
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import Judgement, perceptron
from dsa.learn.core.spool import Rows, sample
from dsa.learn.core.supervised import Architecture, Subset
from dsa.learn.prefault.features import SUBSETS, out_of_service, select
from dsa.learn.prefault.heads import PlainHead, SlackHead
from dsa.learn.prefault.margins import MarginNetwork
from dsa.learn.prefault.points_network import PointsNetwork
from dsa.learn.prefault.watching import Watched, watch
from dsa.settings import Settings
from dsa.sim.results import Status

KERNEL = 5
LSTM_STEPS = 8
FEWEST_WATCHED, MOST_WATCHED = 8, 64
FREE_SLACKS = 4
WHITENED_AXES = 64
LEAST_VARIANCE = 2e-4  # of the total: axes with less are not whitened


class PrefaultDesign(Settings):
    kind: Literal["prefault"] = "prefault"
    architecture: Architecture = "slack"
    width: int = Field(64, ge=4, le=2048)
    features: list[str] = Field(min_length=1)
    margins: list[Watched] = Field(default_factory=list)  # of a `margins` network
    watched: list[str]  # of a `slack` network: the margin columns of the contingencies that came nearest to failing
    # Slacks that were trained together meet in a soft minimum. Refitted ones each mark their own boundary.
    soft_minimum: bool = True
    criteria: Criteria
    listed: list[str] | None  # the contingencies' names; None for faults on every line
    list_digest: str | None
    # The topologies that it has met. Equipment is named by its first feature, and in both lists if it came and went.
    seen_in: list[str]
    seen_out: list[str]

    @classmethod
    def for_points(cls, table: pd.DataFrame, subset: Subset, settings: Mapping[str, Any], **shape: Any) -> Self:
        """For examples, with their features by name, of a dataset whose manifest has these `settings`."""
        features = of_kinds(table.columns, SUBSETS[subset])
        if shape.get("architecture") == "margins":
            chosen = watch(table, features, select(features, table))
            return cls(features=features, margins=chosen, watched=[], **conditions(table, settings), **shape)
        margins = table.loc[:, table.columns.str.startswith(MARGIN)]
        count = np.clip(2 * table.name[table.status != Status.STABLE].nunique(), FEWEST_WATCHED, MOST_WATCHED)
        watched = margins.quantile(0.002).sort_values(kind="stable").index[:count].tolist()
        return cls(features=features, watched=watched, **conditions(table, settings), **shape)

    @property
    def equipment_features(self) -> list[str]:
        """Every feature of the equipment that it has met, whether or not it reads them."""
        met = dict.fromkeys(self.seen_in + self.seen_out)
        return [name.replace(pair[0], kind, 1) for pair in PAIRS for kind in pair for name in of_kinds(met, pair[:1])]

    def build(self) -> PointsNetwork:
        if self.architecture == "margins":
            return MarginNetwork(self.features, self.margins, self.width)
        return PrefaultNetwork(self)

    @property
    def inputs(self) -> "partial[Floats]":
        """From a table of points to inputs. A plain function, so that simulation workers need not load torch."""
        return partial(select, self.features)


def conditions(table: pd.DataFrame, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a design that say what it covers.

    A large grid's points meet only some of the outages that its mix draws. The bound is of the mix, and covers all.
    """
    out = out_of_service(table)
    drawn = [f"{LINES[0]}:{line}" for line in settings.get("lines_drawn_out") or ()]
    return {
        "criteria": Criteria(**settings["security"]),
        "listed": settings["listed"],
        "list_digest": settings["list_digest"],
        "seen_in": list(out.columns[~out.all()]),
        "seen_out": list(out.columns[out.any() | out.columns.isin(drawn)]),
    }


class PrefaultNetwork(PointsNetwork):
    axes: Tensor  # [axis, feature]: the principal ones
    shrink: Tensor  # along each of them
    gain: Tensor

    def __init__(self, design: PrefaultDesign) -> None:
        super().__init__(design.features)
        count, width, is_slack = len(design.features), design.width, design.architecture == "slack"
        self.watched = design.watched if is_slack else []
        axes = min(WHITENED_AXES, count) if is_slack else 0
        self.register_buffer("axes", torch.zeros(axes, count))
        self.register_buffer("shrink", torch.zeros(axes))
        self.register_buffer("gain", torch.ones(()))
        self.front, size = _front(design.architecture, count, width)
        self.body = perceptron([size, width, width])
        # Voltages, damping and unwatched contingencies need slacks that no margin is fitted to.
        free = FREE_SLACKS if design.criteria != ANGLES_ALONE or len(self.watched) == MOST_WATCHED else 0
        soft = design.soft_minimum
        self.head = SlackHead(width, count, len(self.watched), free, soft) if is_slack else PlainHead(width)

    def prepare(self, examples: Examples) -> None:
        """Flows and angles move together, and what decides stability often lies in their small differences. So the
        `slack` network also evens out the spread along the principal axes.
        """
        super().prepare(examples)
        inputs, secure_margins = sample(examples.rows), examples.cases.margin[~examples.unstable].to_numpy()
        centre, spread = self.moments(inputs)
        if len(self.axes):
            variance, axes = principal_axes((inputs - centre) / spread, len(self.axes))
            least = LEAST_VARIANCE * inputs.shape[1]
            self.axes[: len(axes)] = torch.from_numpy(axes.copy())
            self.shrink[: len(axes)] = torch.from_numpy(1 - np.sqrt(least / (variance + least)))
            self.gain.fill_(least**-0.5)
        if isinstance(self.head, SlackHead) and len(secure_margins):
            self.head.floor.fill_(100 * float(np.quantile(secure_margins, 0.005)))

    def training_arrays(self, examples: Examples) -> tuple[Rows, Flags, Floats]:
        """With a margin for each watched contingency. The square-root law holds for stable swings only."""
        features, unstable, _ = examples.arrays()
        percent = 100 * examples.trainable().cases.reindex(columns=self.watched).to_numpy(np.float32)
        return features, unstable, np.where(percent > 0, percent, np.nan)

    def encode(self, inputs: Floats) -> Floats:
        standard, axes = self.standardised(inputs), self.axes.numpy()
        return (standard - (standard @ axes.T * self.shrink.numpy()) @ axes) * self.gain.numpy()

    def as_reported(self, features: Rows) -> Rows:
        return np.asarray(features) + self.encode(self.centre.numpy() + self.rounding(len(features))).astype(np.float32)

    def per_feature(self, per_input: Floats) -> Floats:
        """Rows of weights on the inputs, as the weights on the encoded features that have the same effect."""
        standard, axes, shrink = per_input * self.spread.numpy(), self.axes.numpy(), self.shrink.numpy()
        return (standard + (standard @ axes.T * shrink / (1 - shrink)) @ axes) / self.gain.numpy()

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        logit, margin, embedding = self.head(self.body(self.front(features)), features)
        return Judgement(logit if self.training else logit + self.caution, margin, embedding)


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """The variance along each, and the axes as rows."""
    from sklearn.utils.extmath import randomized_svd  # slow to import, and only training needs it

    _, singular, axes = randomized_svd(centred, min(most, *centred.shape), random_state=0)
    return singular**2 / len(centred), axes


class _Convolutions(nn.Module):
    """Two convolutions along the feature vector, each with max pooling at a stride of 1."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(size, channels, KERNEL, padding="same") for size in (1, channels))

    def forward(self, features: Tensor) -> Tensor:
        maps = features[:, None]
        for layer in self.layers:
            left, right = (maps := layer(maps).relu())[..., :-1], maps[..., 1:]
            maps = left + (right - left).relu()  # their maximum, in a third of MaxPool1d's time on a CPU
        return maps.flatten(1)


class _Recurrence(nn.Module):
    """Reads the feature vector as a sequence of a few equal parts."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.padding = nn.ZeroPad1d((0, -count % LSTM_STEPS))
        self.lstm = nn.LSTM(-(-count // LSTM_STEPS), width, batch_first=True)

    def forward(self, features: Tensor) -> Tensor:
        return self.lstm(self.padding(features).unflatten(1, (LSTM_STEPS, -1)))[0][:, -1]


def _front(architecture: Architecture, count: int, width: int) -> tuple[nn.Module, int]:
    """What comes before the dense layers, and the width of its output."""
    if architecture == "cnn":
        channels = -(-width // 8)
        return _Convolutions(channels), channels * (count - 2)
    return (_Recurrence(count, width), width) if architecture == "lstm" else (nn.Identity(), count)
