from typing import Any

from andes.core import ConstService, ExtAlgeb, ExtService, IdxParam, LessThan, NumParam
from andes.core.observable import Observable

from dsa.devices._control import Control


class FIXED(Control):
    """Stands in for a unit that has no dynamic record: its initial current and power factor, as a negative load.

    Below the cutover it is an impedance, so that the network still has a solution during a fault.
    """

    def __init__(self, system: Any = None, config: Any = None) -> None:
        super().__init__(system, config, "RenGen")
        self.bus = IdxParam(model="ACNode", mandatory=True)
        self.gen = IdxParam(model="StaticGen", mandatory=True)
        self.p0 = ExtService(model="StaticGen", src="p", indexer=self.gen)
        self.q0 = ExtService(model="StaticGen", src="q", indexer=self.gen)
        self.vcut = NumParam(default=0.7, info="voltage below which the device is an impedance", unit="pu")
        self.a = ExtAlgeb(model="Bus", src="a", indexer=self.bus, e_str="-ue * p0 * scale")
        self.v = ExtAlgeb(model="Bus", src="v", indexer=self.bus, e_str="-ue * q0 * scale")
        self.v0 = ConstService("v")
        self.knee = ConstService("Piecewise((v0, v0 < vcut), (vcut, True))")
        self.low = LessThan(self.v, self.knee)
        self.scale = Observable("(low_z1 * v / knee + low_z0) * v / v0")
