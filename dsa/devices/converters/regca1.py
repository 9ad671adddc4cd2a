from typing import Any, ClassVar

from andes.core import AntiWindup, ExtAlgeb, ExtService, NumParam, State

from dsa.devices._control import clip, larger
from dsa.devices.converters._plant import INSTANT_S, PlantModel, switches

# The phase tracker works fully above the second voltage, and holds below the first.
HOLD_PU, TRACK_PU = 0.1, 0.3
UNLIMITED_PU = 100


class REGCA1(PlantModel):
    """The converter as a current source, after WECC's REGC_A. Positive reactive current raises the voltage.

    The diagram locks the current to the terminal voltage's angle, which has no solution in a solid fault. Here it
    follows a phase tracker that holds at low voltage. ANDES's has the diagram's lock, applies its rate limits to
    Tg × dI/dt, and leaves Rrpwr, Lvpl1 and Khv on the system base.
    """

    defaults: ClassVar = {
        "Lvplsw": 1.0, "Tg": 0.1, "Rrpwr": 10.0, "Brkpt": 1.0, "Zerox": 0.5, "Lvpl1": 1.0, "Volim": 1.2,
        "Lvpnt1": 0.8, "Lvpnt0": 0.4, "Iolim": -1.5, "Tfltr": 0.1, "Khv": 0.7, "Iqrmax": 1.0, "Iqrmin": -1.0,
    }  # fmt: skip
    dyr = (*defaults, "Accel")
    unused = ("Accel",)  # steers PSS/E's network iterations
    impossible: ClassVar = {
        **switches("Lvplsw"),
        "Tg <= 0": "Tg must be positive",
        "Rrpwr <= 0": "Rrpwr must be positive",
        "Lvpnt1 < Lvpnt0": "Lvpnt1 is below Lvpnt0",
        "Lvplsw * (Brkpt - Zerox) < 0": "Brkpt is below Zerox",
    }
    moved: ClassVar = {
        "Lvplsw * start_slope > line_slope": "its low-voltage power line is made steeper, to admit the initial current"
    }

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config, "RenGen", "bus", "gen")
        self.Sn = NumParam(default=100.0, unit="MVA")
        self.p = ExtService(model="StaticGen", src="p", indexer=self.gen)
        self.q = ExtService(model="StaticGen", src="q", indexer=self.gen)
        self.a = ExtAlgeb(model="Bus", src="a", indexer=self.bus, e_str="-ue * rating * (vd * Ip - vq * Iq)")
        self.v = ExtAlgeb(model="Bus", src="v", indexer=self.bus, e_str="-ue * rating * (vq * Ip + vd * Iq)")
        self.constants(rating="Sn / sys_mva", v0="v", p0="p / rating", q0="q / rating")
        self._track_phase()
        self._active_current()
        self._reactive_current()
        self.signal("Pe", "vd * Ip - vq * Iq", "p0")
        self.signal("Qe", "vq * Ip + vd * Iq", "q0")

    def _track_phase(self) -> None:
        tracking = clip(f"(v - {HOLD_PU}) / {TRACK_PU - HOLD_PU:g}", "0", "1")
        self.phase = State(v_str="a", e_str=f"vq * {tracking} / {INSTANT_S}")
        self.signal("vd", "v * cos(a - phase)")
        self.signal("vq", "v * sin(a - phase)")

    def _active_current(self) -> None:
        self.constants(gain_slope=f"1 / {larger('(Lvpnt1 - Lvpnt0)', '1e-3')}")
        self.constants(gain0=clip("(v0 - Lvpnt0) * gain_slope", "0", "1"), ip0="p0 / v0 / gain0")
        self.signal("Ipcmd", "ip0")
        # Rrpwr limits the growth of the current, which is downwards for a unit that is charging.
        self.constants(
            ip_fall=f"-Tg * Piecewise((Rrpwr, p0 < 0), ({UNLIMITED_PU} / Tg, True))",
            ip_rise=f"Tg * Piecewise(({UNLIMITED_PU} / Tg, p0 < 0), (Rrpwr, True))",
        )
        self.state("ip", clip("Ipcmd - ip", "ip_fall", "ip_rise"), "ip0", "Tg")

        # Low-voltage power logic. The line is made steeper if it would cut the initial current.
        self.constants(line_slope=f"Lvpl1 / {larger('(Brkpt - Zerox)', '1e-3')}")
        self.constants(start_slope=f"Indicator(v0 < Brkpt + 0.01) * ip0 / {larger('(v0 - Zerox)', '1e-3')}")
        self.constants(ceiling_slope=larger("line_slope", "start_slope"))
        self.lag("v_filtered", "v", "v0", "Tfltr", used="Lvplsw")
        line = "(0, v_filtered < Zerox), (ceiling_slope * (v_filtered - Zerox), v_filtered < Brkpt)"
        self.signal(
            "ceiling", f"Lvplsw * (Piecewise({line}, ({UNLIMITED_PU}, True)) - {UNLIMITED_PU}) + {UNLIMITED_PU}"
        )
        self.ip_limit = AntiWindup(self.ip, lower=0, upper=self.ceiling, no_lower=True)
        self.signal("Ip", "ip * " + clip("(v - Lvpnt0) * gain_slope", "0", "1"))

    def _reactive_current(self) -> None:
        absorbed = f"Khv * {larger('({0} - Volim)', '0')}"
        self.constants(iq_out0="q0 / v0", iq0=f"iq_out0 + {absorbed.format('v0')}")
        self.signal("Iqcmd", "iq0")
        # Only the limit on the side of the initial output acts, and one of zero is no limit.
        self.constants(
            iq_fall=f"Piecewise((Iqrmin * Tg, (q0 < 0) & (Iqrmin < 0)), (-{UNLIMITED_PU}, True))",
            iq_rise=f"Piecewise((Iqrmax * Tg, (q0 > 0) & (Iqrmax > 0)), ({UNLIMITED_PU}, True))",
        )
        self.state("iq", clip("Iqcmd - iq", "iq_fall", "iq_rise"), "iq0", "Tg")
        self.signal("iq_net", f"iq - {absorbed.format('v')}")
        self.admit("iq_out0", "Iolim", None)
        self.signal("Iq", larger("iq_net", "Iolim"), "iq_out0")
