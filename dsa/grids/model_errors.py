"""How the real equipment differs from its model, at one operating point. The power flow is the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dsa.arrays import Floats
from dsa.devices.catalogue import folders

LARGEST_ERROR = 0.2  # the batch engine's step is stable for inertias and gains that are this far off


@dataclass(frozen=True, eq=False)
class ModelErrors:
    inertia: Floats  # per generator, a factor on the file's value
    exciter_gain: Floats
    governor_gain: Floats
    load_current: Floats  # per bus, the share of P that moves from admittance to constant current

    def __post_init__(self) -> None:
        if not (abs(np.array([self.inertia, self.exciter_gain, self.governor_gain]) - 1) <= LARGEST_ERROR + 1e-9).all():
            raise ValueError(f"inertias and gains may differ from the file's by at most {LARGEST_ERROR:.0%}")

    @classmethod
    def stiffest(cls, generators: int, buses: int) -> Self:
        """Those that make the fast modes fastest."""
        high = np.full(generators, 1 + LARGEST_ERROR)
        return cls(2 - high, high, high, np.full(buses, LARGEST_ERROR))

    def factor(self, model: str, parameter: str) -> Floats | None:
        """Per generator, what a model's parameter is multiplied by. None if it has no error."""
        match folders().get(model), model, parameter:
            case "machines", _, "M":
                return self.inertia
            case "exciters", _, "KA" | "K" | "KPR" | "KIR":
                return self.exciter_gain
            case ("governors", _, "K") | (_, "IEESGO", "K1"):
                return self.governor_gain
            case "governors", _, "R":
                return 1 / self.governor_gain
        return None
