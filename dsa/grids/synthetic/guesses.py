"""Guesses at the dynamics that a case's files leave unknown, and their matching to another simulator's outcomes."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from dsa.arrays import Flags, Floats
from dsa.devices.catalogue import folders
from dsa.grids.grid import MACHINE_PARTS, Device, Grid, LoadModel
from dsa.grids.typical_values import Models, Variation, machine_kind, machine_models

# Of a unit. Each is uniform in its logarithm. The first two are factors on typical values.
TRAITS = {
    "inertia": (0.5, 1.8),
    "reactance": (0.7, 1.4),
    "damping": (0.05, 2.5),
    "gain": (25.0, 400.0),
    "transient_gain": (4.0, 60.0),
    "exciter_lag_s": (0.02, 0.6),
    "ceiling_pu": (2.8, 9.0),
    "floor_pu": (0.1, 7.0),
    "stabiliser_gain": (0.05, 10.0),
    "lead_s": (0.05, 0.4),
    "droop": (0.04, 0.3),
    "valve_lag_s": (0.3, 2.5),
    "prompt_share": (0.1, 0.9),
}
SHARED = 0.5  # of a trait's variance: one owner's plants are often alike, and so are one study's defaults
LOAD_SPREAD = 0.3  # the share of P that may move between admittance, current and power, as a standard deviation
LABEL_VARIANCE = 1.0  # far above a label's true noise, so that each step of matching is a cautious one
EXCITER_LAG_S, STABILISER_LAG_S, WASHOUT_S, STABILISER_LIMIT_PU = 10.0, 0.04, 5.0, 0.1


@dataclass(frozen=True, eq=False)
class Guesses:
    units: tuple[str, ...]  # `BUS:ID`
    scores: Floats  # [guess, score], each standard normal before matching: the loads', and then each unit's TRAITS

    @classmethod
    def drawn(cls, grids: Sequence[Grid], count: int, seed: int) -> Self:
        units = tuple(dict.fromkeys(grid.generator_names[unit] for grid in grids for unit in grid.unknown))
        rng = np.random.default_rng(seed)
        shared, own = (rng.standard_normal((count, size, len(TRAITS))) for size in (1, len(units)))
        traits = np.sqrt(SHARED) * shared + np.sqrt(1 - SHARED) * own
        return cls(units, np.c_[rng.standard_normal(count), traits.reshape(count, -1)])

    def __len__(self) -> int:
        return len(self.scores)

    def only(self, guess: int) -> Self:
        return replace(self, scores=self.scores[[guess]])

    @property
    def with_stated_loads(self) -> Self:
        """Only labels give cause to doubt the load model that the user chose."""
        return replace(self, scores=np.c_[np.zeros(len(self)), self.scores[:, 1:]])

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.units).encode() + self.scores.tobytes()).hexdigest()[:16]

    def applied(self, grid: Grid, guess: int) -> Grid:
        low, high = np.array(list(TRAITS.values())).T
        loads, scores = self.scores[guess, 0], self.scores[guess, 1:].reshape(-1, len(TRAITS))
        values = dict(zip(self.units, (low * (high / low) ** ndtr(scores)).tolist(), strict=True))
        # A unit whose machine is unknown runs on a stand-in, which gives way.
        devices = [device for device in grid.devices if "machines" not in grid.unknown.get(device.generator, ())]
        for unit, lacking in grid.unknown.items():
            models = _models(grid, unit, dict(zip(TRAITS, values[grid.generator_names[unit]], strict=True)))
            devices += [Device(model, unit, models[model]) for model in models if folders()[model] in lacking]
        return replace(grid, devices=tuple(devices), load_model=_stiffer(grid.load_model, LOAD_SPREAD * loads))

    def matched(self, predicted: Flags, unstable: Flags) -> Self:
        """One step of an ensemble Kalman inversion. `predicted` is [guess, case], and `unstable` the labels."""
        outcomes = predicted - predicted.mean(axis=0)
        damping = (len(self) - 1) * LABEL_VARIANCE * np.eye(len(self))
        gain = np.linalg.solve(outcomes @ outcomes.T + damping, outcomes).T @ (self.scores - self.scores.mean(axis=0))
        return replace(self, scores=self.scores + (unstable.astype(float) - predicted) @ gain)


def with_unknown_controls(grid: Grid, share: float, seed: int) -> Grid:
    """As if the controls of random machines, with this share of the capacity, were models that we cannot run."""
    rating_mva, folder = grid.generators.rating_mva * grid.generators.online, folders()
    machines = [device.generator for device in grid.devices if folder.get(device.model) == "machines"]
    order = np.random.default_rng(seed).permutation(machines)
    hidden = order[: np.searchsorted(rating_mva[order].cumsum(), share * rating_mva.sum()) + 1].tolist()
    devices = tuple(d for d in grid.devices if d.generator not in hidden or folder.get(d.model) == "machines")
    return replace(grid, devices=devices, unknown=dict.fromkeys(hidden, MACHINE_PARTS - {"machines"}))


def _stiffer(loads: LoadModel, share: float) -> LoadModel:
    """With this share of P moved from admittance to current, and then on to power. A negative one moves back."""
    # The shares that hold at least their current, and their power.
    current, power = loads.current + loads.power, loads.power
    if share > 0:
        current, power = min(current + share, 1), min(power + max(current + share - 1, 0), 1)
    else:
        current, power = max(current + min(power + share, 0), 0), max(power + share, 0)
    return loads.model_copy(update={"current": float(current - power), "power": float(power)})


def _models(grid: Grid, unit: int, trait: dict[str, float]) -> Models:
    units = grid.generators
    rating, power = units.rating_mva[unit] / grid.base_mva, units.power[unit].real
    p_min, p_max = min(units.p_min[unit], power) / rating, max(min(units.p_max[unit], rating), power) / rating
    rng = np.random.default_rng(zlib.crc32(grid.generator_names[unit].encode()))
    kind = machine_kind(units.fuel[unit], p_max * units.rating_mva[unit])
    models = machine_models(rng, kind, p_min, p_max, Variation(inertia=trait["inertia"], reactance=trait["reactance"]))
    models["GENROU"]["D"] = trait["damping"]
    models["SEXS"] = {
        **{"K": trait["gain"], "TATB": trait["transient_gain"] / trait["gain"], "TB": EXCITER_LAG_S},
        **{"TE": trait["exciter_lag_s"], "EMAX": trait["ceiling_pu"], "EMIN": -trait["floor_pu"]},
    }
    models["IEEEST"] = {
        **{f"A{k}": 0.0 for k in range(1, 7)},
        **{"T1": trait["lead_s"], "T2": STABILISER_LAG_S, "T3": trait["lead_s"], "T4": STABILISER_LAG_S},
        **{"KS": trait["stabiliser_gain"], "T5": WASHOUT_S, "T6": WASHOUT_S},
        **{"LSMAX": STABILISER_LIMIT_PU, "LSMIN": -STABILISER_LIMIT_PU},
    }
    if governor := models.get("TGOV1"):
        governor |= {"R": trait["droop"], "T1": trait["valve_lag_s"], "T2": trait["prompt_share"] * governor["T3"]}
    return models
