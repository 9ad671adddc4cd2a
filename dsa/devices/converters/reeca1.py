from typing import Any, ClassVar

from dsa.devices._control import clip, larger, smaller
from dsa.devices.converters._electrical import IMPOSSIBLE, MOVED, ElectricalControl
from dsa.devices.converters._plant import INSTANT_S, switches


class REECA1(ElectricalControl):
    """Electrical control of a wind or solar plant, after WECC's REEC_A.

    ANDES's ignores Iqh1 and Iql1, drops a current-limit table that falls and then Imax with it, does not start steady
    under every setting of the flags, and leaves its gains on the system base.
    """

    defaults: ClassVar = {
        "PFFLAG": 0.0, "VFLAG": 0.0, "QFLAG": 0.0, "PFLAG": 0.0, "PQFLAG": 0.0, "Vdip": 0.8, "Vup": 1.2, "Trv": 0.02,
        "dbd1": -0.02, "dbd2": 0.02, "Kqv": 1.0, "Iqh1": 999.0, "Iql1": -999.0, "Vref0": 1.0,
        "Iqfrz": 0.0, "Thld": 0.0, "Thld2": 0.0, "Tp": 0.02, "QMax": 999.0, "QMin": -999.0,
        "VMAX": 999.0, "VMIN": -999.0, "Kqp": 1.0, "Kqi": 0.1, "Kvp": 1.0, "Kvi": 0.1, "Vref1": 1.0, "Tiq": 0.02,
        "dPmax": 999.0, "dPmin": -999.0, "PMAX": 999.0, "PMIN": 0.0, "Imax": 999.0, "Tpord": 0.02,
        "Vq1": 0.2, "Iq1": 2.0, "Vq2": 0.4, "Iq2": 4.0, "Vq3": 0.8, "Iq3": 8.0, "Vq4": 1.0, "Iq4": 10.0,
        "Vp1": 0.2, "Ip1": 2.0, "Vp2": 0.4, "Ip2": 4.0, "Vp3": 0.8, "Ip3": 8.0, "Vp4": 1.0, "Ip4": 12.0,
    }  # fmt: skip
    dyr = ("busr", *defaults)
    impossible: ClassVar = IMPOSSIBLE | switches("PFLAG")
    moved: ClassVar = MOVED | {
        f"i{axis}_cap_used * i{axis}_cap_lift > 0": f"its table of I{axis} limits is raised to the initial current"
        for axis in "pq"
    }

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config)
        self._after_dip("holding_iq", "Abs(Thld)")
        self.constants(iq_frozen="Indicator(Thld > 0)")
        held = "iq_frozen * Iqfrz + (1 - iq_frozen) * support"
        self.control(
            injection=f"(1 - normal) * support + holding_iq * ({held})",
            injection0="0",
            bias="Vref1",
            speed_gain="(PFLAG * speed + 1 - PFLAG)",
            caps=(self._cap("p"), self._cap("q")),
        )

    def limit_active_current(self) -> str:
        """For Thld2 after a dip, the limit stays where the dip left it."""
        self._after_dip("holding_ip", "Thld2")
        self.constants(ip_room0="sqrt(widened_imax**2 - (1 - PQFLAG) * iq0**2)")
        initial = smaller("ip_room0", "ip_cap_0")
        self.state("ip_held", "(1 - holding_ip) * (ip_max - ip_held)", initial, str(INSTANT_S), used="holding_ip_used")
        self.signal("ip_allowed", "holding_ip * ip_held + (1 - holding_ip) * ip_max")
        return clip("ip_asked", "-ip_allowed", "ip_allowed")

    def _after_dip(self, name: str, hold_s: str) -> None:
        """A signal that is 1 for `hold_s` after a dip. Its timer fills during the dip, and then counts down."""
        timer, used = f"{name}_timer", f"{name}_used"
        self.constants(**{used: f"Indicator({hold_s} > 0)"})
        # The count ends at INSTANT_S, and the timer then decays, so that it has no corner where it rests.
        force = f"(1 - normal) * ({hold_s} + {INSTANT_S} - {timer}) - normal * {smaller(timer, str(INSTANT_S))}"
        self.state(timer, force, "0", str(INSTANT_S), used)
        self.signal(name, f"{used} * normal * Piecewise((1, {timer} > {INSTANT_S}), (0, True))")

    def _cap(self, axis: str) -> str:
        """Declares a voltage-dependent current limit. A table of zeros is none, and one below the start is raised."""
        name = f"i{axis}_cap"
        table = self.table(name, [(f"V{axis}{k}", f"I{axis}{k}") for k in range(1, 5)])
        self.constants(**{f"{name}_used": f"Indicator(Abs(V{axis}1) + Abs(V{axis}2) + Abs(I{axis}1) > 0)"})
        self.constants(**{f"{name}_start": table.format("v0")})
        self.constants(**{f"{name}_lift": larger(f"(Abs(i{axis}0) - {name}_start)", "0")})
        cap = f"{name}_used * ({{0}} + {name}_lift) + (1 - {name}_used) * widened_imax"
        self.constants(**{f"{name}_0": cap.format(f"{name}_start")})
        self.signal(name, cap.format(table.format("v_filtered")))
        return name
