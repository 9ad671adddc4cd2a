"""The default network of one grid. It knows each PMU, and looks again and again as an event unfolds."""

from dataclasses import asdict, fields
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from dsa.arrays import Flags, Floats, Ints
from dsa.learn.core.examples import Examples, Inputs
from dsa.learn.core.networks import AT_RISK, Judgement, NeuralNetwork
from dsa.learn.core.spool import Rows, by_chunk
from dsa.learn.postfault.features import PMU_FEATURES, RANKS
from dsa.learn.postfault.modes import GRID_FEATURES, OWN_FEATURES, PARTS, UNKNOWN, Modes, WholeGridInputs, surveys
from dsa.learn.postfault.networks import ScaleFreeNetwork
from dsa.pmu.window import SAMPLES
from dsa.settings import Settings

# The samples that each look reads: from 1/6 s to 2 s, each ending on a frame at 30 a second.
LOOKS = (21, 29, 41, SAMPLES, 85, 121, 169, 241)
PLACE_GAIN = 3.0  # a PMU's own weights meet few cases, so they learn faster


class WholeGridDesign(Settings):
    kind: Literal["whole-grid"] = "whole-grid"
    width: int = Field(64, ge=4, le=2048)
    pmus: int = Field(ge=1, le=100_000)
    looks: tuple[int, ...] = LOOKS
    members: int = Field(1, ge=1, le=32)
    plants: tuple[int, ...] = ()  # the buses that it can name

    @property
    def inputs(self) -> Inputs:
        """What its modes are found from. The network's own `inputs` use them."""
        return partial(surveys, self.looks)

    def build(self) -> "WholeGridNetwork":
        return WholeGridNetwork(self)


class Looks(NamedTuple):
    """Each is [case, look, ...]."""

    logit: Tensor
    margin: Tensor
    embedding: Tensor
    plant: Tensor  # scores for being the one that breaks away, of the cases that were asked about


class Member(nn.Module):
    """A scale-free network with further inputs. These start at zero, so that it begins as that network."""

    def __init__(self, design: WholeGridDesign) -> None:
        super().__init__()
        width, looks, plants = design.width, len(design.looks), max(len(design.plants), 1)
        self.scale_free = ScaleFreeNetwork(width)
        self.own = nn.Linear(OWN_FEATURES, width, bias=False)
        self.place = nn.Embedding(design.pmus, width)
        self.time = nn.Parameter(torch.empty(looks, 3 * width))
        self.grid = nn.Linear(GRID_FEATURES, 2 * width, bias=False)
        self.memory = nn.Linear(2 * width, 2 * width, bias=False)
        self.plant = nn.Linear(2 * width, plants)
        self.near = nn.EmbeddingBag(design.pmus, plants, mode="sum")  # the plants that a PMU points to
        for name, weights in self.named_parameters():
            if not name.startswith("scale_free"):
                nn.init.zeros_(weights)
        self.pointing = nn.Linear(width, 1)

    def forward(self, features: Tensor, asked: Tensor | slice = slice(0)) -> Looks:
        scale_free, own, places, grid = features.split(PARTS, dim=2)
        encoder, body, pmus = self.scale_free.encoder, self.scale_free.body, places.long().clamp(min=0)
        time = self.time[: features.shape[1]].split([self.own.out_features, self.grid.out_features], dim=1)
        first = encoder[0](scale_free.unflatten(2, (RANKS, PMU_FEATURES))) + self.own(own.unflatten(2, (RANKS, -1)))
        encoded = encoder[1:](first + PLACE_GAIN * self.place(pmus) + time[0][:, None])
        drive = body[0](encoded.max(dim=2).values) + self.grid(grid)
        states: list[Tensor] = []
        for now in (drive + time[1]).unbind(dim=1):
            states.append(body[1](now + self.memory(states[-1]) if states else now))
        state = torch.stack(states, dim=1)
        embedding = body[2:](state)
        logit, margin = self.scale_free.head(embedding).unbind(dim=2)
        shares = self.pointing(encoded[asked]).softmax(dim=2).flatten(0, 1)[..., 0]
        near = self.near(pmus[asked].flatten(0, 1), per_sample_weights=shares)
        plant = self.plant(state[asked])
        return Looks(logit, margin, embedding, plant + PLACE_GAIN * near.view(plant.shape))


class WholeGridNetwork(NeuralNetwork):
    """The mean of its members. Where the PMUs are not its own, or most are silent, the source's network stands in."""

    def __init__(self, design: WholeGridDesign) -> None:
        super().__init__()
        self.design, self.looks = design, design.looks
        self.members = nn.ModuleList(Member(design) for _ in range(design.members))
        self.fallback = ScaleFreeNetwork(design.width).requires_grad_(False)
        for name, blank in asdict(Modes.blank(len(design.looks), design.pmus)).items():
            self.register_buffer(name, torch.from_numpy(blank))

    def start_from(self, source: NeuralNetwork) -> None:
        for part in (self.fallback, *(member.get_submodule("scale_free") for member in self.members)):
            part.load_state_dict(source.state_dict())

    def take(self, modes: Modes) -> None:
        for name, values in asdict(modes).items():
            self.get_buffer(name).copy_(torch.from_numpy(values))

    @property
    def inputs(self) -> WholeGridInputs:
        return WholeGridInputs(self.design.looks, Modes(*(self.get_buffer(f.name).numpy() for f in fields(Modes))))

    def forward(self, features: Tensor) -> Judgement[Tensor]:
        """At the latest look."""
        return Judgement(*(part[:, -1] for part in self._looks(features)[:3]))

    def look_logits(self, features: Rows) -> Floats:
        return by_chunk(lambda chunk: self._inferred(chunk).logit.numpy(), features)

    def at_risk(self, features: Rows) -> Ints:
        """The fallback names none."""
        if not (self.design.plants and len(features)):
            return super().at_risk(features)
        odds = by_chunk(lambda chunk: self._inferred(chunk, slice(None)).plant.numpy(), features)
        return np.array(self.design.plants)[np.argsort(-odds)[..., :AT_RISK]] * np.isfinite(odds[..., :1])

    def drift_features(self, features: Rows) -> Rows:
        """The first look, with the state before the event. Later ones differ too widely to show drift."""
        return by_chunk(lambda chunk: np.delete(chunk[:, 0], np.s_[PMU_FEATURES : sum(PARTS[:-1])], axis=1), features)

    def training_arrays(self, examples: Examples) -> tuple[Rows, Flags, Floats, Floats]:  # type: ignore[override]
        """As `LooksLoss` takes them."""
        fit = examples.trainable()
        places = {bus: place for place, bus in enumerate(self.design.plants)}
        return *fit.arrays(), fit.cases.plant.map(places).fillna(UNKNOWN).to_numpy(np.int64, copy=True)

    def _inferred(self, features: Floats, asked: slice = slice(0)) -> Looks:
        with torch.inference_mode():
            return self._looks(torch.from_numpy(features), asked)

    def _looks(self, features: Tensor, asked: slice = slice(0)) -> Looks:
        each = [member(features, asked) for member in self.members]
        looks = Looks(*(torch.stack(parts).mean(dim=0) for parts in zip(*each, strict=True)))
        scale_free, _, places, _ = features.split(PARTS, dim=2)
        if (unknown := places[..., 0] == UNKNOWN).any():
            early = torch.tensor(self.design.looks[: features.shape[1]]) < SAMPLES  # the source has not learnt these
            looks.logit[unknown] = self.fallback(scale_free[unknown]).logit
            looks.logit[unknown & early] = looks.logit[unknown & early].clamp(max=0)
            looks.plant[unknown[asked]] = torch.nan
        return looks


class LooksLoss(Settings):
    """Cross-entropy at every look, with the margin and the plant that breaks away as further targets."""

    margin_weight: float = Field(8.0, ge=0)
    # The threshold rests on the unstable cases that look safest, so that is where the network must be right.
    unstable_weight: float = Field(8.0, gt=0)
    plant_weight: float = Field(0.5, ge=0)

    def __call__(self, member: nn.Module, features: Tensor, unstable: Tensor, margin: Tensor, plant: Tensor) -> Tensor:
        """`margin` is NaN, and `plant` UNKNOWN, where there is none."""
        looks = member(features, named := plant != UNKNOWN)
        truth = unstable[:, None].expand_as(looks.logit).float()
        weight = features.new_tensor(self.unstable_weight)  # its log is added, so logits stay true log odds
        loss = functional.binary_cross_entropy_with_logits(looks.logit + weight.log(), truth, pos_weight=weight)
        target = torch.where(margin.isnan()[:, None], looks.margin.detach(), margin[:, None])
        loss = loss + self.margin_weight * functional.smooth_l1_loss(looks.margin, target, beta=0.1)
        plants = plant[named].repeat_interleave(features.shape[1])
        misnamed = functional.cross_entropy(looks.plant.flatten(0, 1), plants, reduction="sum") / looks.logit.numel()
        return loss + self.plant_weight * misnamed
