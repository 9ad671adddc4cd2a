"""The field mix's operating points: some with a heavy transfer between two areas, and each with errors of model."""

from typing import NamedTuple

import numpy as np

from dsa.arrays import Complexes, Flags, Floats
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.mix import FieldMix
from dsa.grids.model_errors import ModelErrors
from dsa.grids.sampling.points import Kept, PointSampler
from dsa.grids.sampling.stress import DcNetwork

REVERSED_SHARE = 0.25  # of the transfers run against the base case's
EASING = 0.93  # a transfer that cannot be solved shrinks to this share for the next draw
USABLE_ROOM = 0.9  # of what the units can move, so that some is left for the losses


class Transfer(NamedTuple):
    source: Flags  # units
    sink: Flags
    power_pu: float


class FieldPointSampler(PointSampler):
    mix: FieldMix

    def __init__(self, grid: Grid, mix: FieldMix) -> None:
        super().__init__(grid, mix)
        network = DcNetwork(grid)
        self._per_degree = [self._one_degree(network, *areas) for areas in network.splits()]

    def draw(self, rng: np.random.Generator, kept: Kept) -> OperatingPoint:
        if rng.random() >= self.mix.transfer_share or not self._per_degree:
            return super().draw(rng, kept)
        source, sink, per_degree_pu = self._per_degree[rng.integers(len(self._per_degree))]
        if rng.random() < REVERSED_SHARE:
            source, sink = sink, source
        transfer = Transfer(source, sink, per_degree_pu * rng.uniform(*self.mix.transfer_deg))
        return self._first_solved(lambda tries: self._try_transfer(rng, kept, transfer, EASING**tries))

    def draw_errors(self, rng: np.random.Generator) -> ModelErrors:
        """Half of each error is common to the whole grid, since errors of their own would average out."""

        def errors(largest: float, count: int) -> Floats:
            return largest * (rng.uniform(-0.5, 0.5) + rng.uniform(-0.5, 0.5, count))

        mix, units = self.mix, len(self.grid.generators.bus)
        factors = [1 + errors(largest, units) for largest in (mix.inertia_error, mix.gain_error, mix.gain_error)]
        return ModelErrors(factors[0], factors[1], factors[2], errors(mix.load_error, len(self.base.load)))

    def _try_transfer(
        self, rng: np.random.Generator, kept: Kept, transfer: Transfer, share: float
    ) -> OperatingPoint | None:
        load, demand, p, online = self._dispatch(rng, kept)
        if not self._balance(demand, p, online):
            return None
        units = self._flow.units
        up, down = (units.p_max - p) * (transfer.source & online), (p - units.p_min) * (transfer.sink & online)
        moved = share * min(transfer.power_pu, USABLE_ROOM * up.sum(), USABLE_ROOM * down.sum())
        if moved > 0:
            p += moved * (up / up.sum() - down / down.sum())
        return self._solved(rng, kept, load, demand, p, online)

    def _one_degree(self, network: DcNetwork, first: Flags, second: Flags) -> Transfer:
        """The transfer that widens the angle between the areas' centres by a degree, from the one that leads."""
        units = self.grid.generators
        shares = units.rating_mva * (first / (units.rating_mva @ first) - second / (units.rating_mva @ second))
        injected = np.bincount(units.bus, shares, len(self.base.load))
        power_pu = float(np.radians(1) / abs(injected @ network.angles(injected)))
        leads = injected @ _angles(self.base.voltage) > 0
        return Transfer(first, second, power_pu) if leads else Transfer(second, first, power_pu)


def _angles(voltage: Complexes) -> Floats:
    return np.angle(voltage / voltage.mean())
