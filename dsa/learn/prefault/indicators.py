"""What a margin may be estimated from: a point's features, and the figures that an engineer would work out of them."""

from collections.abc import Sequence

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.grids.steady import BUSES, GENERATORS, LINES, LOADS, of_kinds
from dsa.learn.prefault.features import LEAST_SPREAD, least_spreads

OUT = 50.0  # an outage counts for this many least spreads
SQUASH = 3.0  # spreads from the mean, beyond which a value grows as its logarithm


class Indicators:
    """Each is in units of its least spread. They are named as `KIND:EQUIPMENT`, or by words for the whole grid."""

    def __init__(self, features: Sequence[str]) -> None:
        self._features, self._least = features, least_spreads(features)
        self._place = {name: k for k, name in enumerate(features)}
        self.names = list(self._by_name(np.ones((1, len(features)), np.float32))[0])

    def __call__(self, inputs: Floats) -> Floats:
        """[point, indicator], from [point, feature]."""
        return self._by_name(inputs)[1]

    def _by_name(self, inputs: Floats) -> tuple[list[str], Floats]:
        names, parts = list(self._features), [inputs / self._least]
        whole: dict[str, Floats] = {}
        (lines, line_in), (units, unit_in) = self._in_service(inputs, LINES), self._in_service(inputs, GENERATORS)
        names += [f"line_out:{line}" for line in lines] + [f"gen_out:{unit}" for unit in units]
        parts += [OUT * ~line_in, OUT * ~unit_in]
        if buses := self._equipment(BUSES[0]):
            voltage, angle = (inputs[:, self._columns(kind, buses)] / LEAST_SPREAD[kind] for kind in BUSES)
            live, place = voltage > 0, {bus: k for k, bus in enumerate(buses)}
            ends = np.array([[place[bus] for bus in line.split(":")[0].split("-")] for line in lines], int).reshape(
                -1, 2
            )
            across = angle[:, ends[:, 0]] - angle[:, ends[:, 1]]  # a line that is out has one too
            names += [f"line_angle_deg:{line}" for line in lines]
            parts.append(across)
            angle = angle * live
            whole |= {
                "lowest voltage": voltage.min(axis=1, where=live, initial=2 / LEAST_SPREAD[BUSES[0]]),
                "highest voltage": voltage.max(axis=1),
                "leading angle": angle.max(axis=1),
                "lagging angle": angle.min(axis=1),
                "angle range": np.ptp(angle, axis=1),
                "angle scatter": angle.std(axis=1),
                "widest angle across a line": abs(across * line_in).max(axis=1, initial=0),
                "loading of all lines": np.linalg.norm(across * line_in, axis=1),
            }
        for kind in (*GENERATORS, LOADS[0]):
            if equipment := self._equipment(kind):
                whole[f"total {kind}"] = inputs[:, self._columns(kind, equipment)].sum(axis=1)
        return [*names, *whole], np.column_stack([*parts, *whole.values()]).astype(np.float32)

    def _in_service(self, inputs: Floats, kinds: tuple[str, str]) -> tuple[list[str], Flags]:
        equipment = self._equipment(kinds[0])
        first, second = (inputs[:, self._columns(kind, equipment)] for kind in kinds)
        return equipment, (first != 0) | (second != 0)

    def _equipment(self, kind: str) -> list[str]:
        return [name.partition(":")[2] for name in of_kinds(self._features, [kind])]

    def _columns(self, kind: str, equipment: list[str]) -> Ints:
        return np.array([self._place[f"{kind}:{name}"] for name in equipment], int)


def squashed(values: Floats, centre: Floats, spread: Floats) -> Floats:
    """Standardised, so that an outage does not drown every other change."""
    return SQUASH * np.arcsinh((values - centre) / (SQUASH * spread))


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each indicator's mean and spread."""
    centre, spread = values.mean(axis=0, dtype=float), np.maximum(values.std(axis=0, dtype=float), 1)
    return centre.astype(np.float32), spread.astype(np.float32)
