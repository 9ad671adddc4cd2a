from typing import Any

from andes.core import ConstService, ExtAlgeb, IdxParam, NumParam
from andes.core.observable import Observable

from dsa.devices._control import Control

# The share of each part that is left at the voltage v. PSS/E does not publish its curves: docs/loads.md has the basis.
CURRENT_KEPT = "Piecewise((1 - (1 - 2 * v)**2 * (1 - v), v < 0.5), (1, True))"
POWER_KEPT = "Piecewise((2 * (v / vcut)**2, 2 * v < vcut), (1 - 2 * (1 - v / vcut)**2, v < vcut), (1, True))"


class ZIP(Control):
    """What the constant-current and constant-power parts of a bus's load draw beyond an admittance.

    The network holds the whole load as its initial admittance, so this device starts at zero. Both parts fade at low
    voltage as in PSS/E. ANDES's do not, so a nearby fault has no solution there.
    """

    def __init__(self, system: Any = None, config: Any = None) -> None:
        super().__init__(system, config, "DynLoad")
        self.bus = IdxParam(model="ACNode", mandatory=True)
        self.pI = NumParam(default=0.0, info="initial active power of the current part, on the system base")
        self.qI = NumParam(default=0.0, info="initial reactive power of the current part")
        self.pP = NumParam(default=0.0, info="initial active power of the power part")
        self.qP = NumParam(default=0.0, info="initial reactive power of the power part")
        self.vcut = NumParam(default=0.7, info="voltage below which the power part fades (PQBRAK)", unit="pu")
        self.a = ExtAlgeb(model="Bus", src="a", indexer=self.bus, e_str="ue * (pI * current + pP * power)")
        self.v = ExtAlgeb(model="Bus", src="v", indexer=self.bus, e_str="ue * (qI * current + qP * power)")
        self.v0 = ConstService("v")
        self.current0 = ConstService(f"v * {CURRENT_KEPT}")
        self.power0 = ConstService(POWER_KEPT)
        self.current = Observable(f"v * {CURRENT_KEPT} / current0 - (v / v0)**2")
        self.power = Observable(f"{POWER_KEPT} / power0 - (v / v0)**2")
