from typing import Any

from andes.core import Algeb, ExtAlgeb, IdxParam, NumParam, State

from dsa.devices._control import Control


class BUSFREQ(Control):
    """A bus's frequency `f` in per unit: the rate of its voltage angle, through two lags.

    For small angles this is ANDES's BusFreq. The first lag follows the sine of its error, so the angle need not be
    unwrapped, which would be ambiguous when a fault makes it jump.
    """

    def __init__(self, system: Any = None, config: Any = None) -> None:
        super().__init__(system, config, "FreqMeasurement")
        self.bus = IdxParam(model="ACNode", mandatory=True)
        self.Tf = NumParam(default=0.02, non_zero=True, info="lag of the angle", unit="s")
        self.Tw = NumParam(default=0.1, info="lag of the frequency", unit="s")
        self.fn = NumParam(default=60.0, unit="Hz")
        self.a = ExtAlgeb(model="Bus", src="a", indexer=self.bus)
        self.phase = State(v_str="a", e_str="sin(a - phase)", t_const=self.Tf)
        self.deviation = State(v_str="0", e_str="sin(a - phase) / (2 * pi * fn * Tf) - deviation", t_const=self.Tw)
        self.f = Algeb(v_str="1", e_str="1 + deviation - f")
