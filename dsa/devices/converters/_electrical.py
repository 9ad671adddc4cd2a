"""The electrical control that WECC's REEC_A and REEC_B share."""

from typing import Any

from andes.core import ExtAlgeb
from andes.core.service import DataSelect

from dsa.devices._control import clip, dead_band, larger, smaller
from dsa.devices.converters._plant import PlantModel, at_least_instant, ordered, switches

# A dip takes hold over this much voltage. With a sharp edge, the support that it switches on can lift the voltage
# back over the edge at once, and so switch without end.
DIP_EDGE_PU = 0.01
IMPOSSIBLE = {
    **switches("PFFLAG", "VFLAG", "QFLAG", "PQFLAG"),
    **ordered(
        ("Vdip", "Vup"), ("dbd1", "dbd2"), ("Iql1", "Iqh1"), ("QMin", "QMax"), ("VMIN", "VMAX"), ("PMIN", "PMAX")
    ),
    "Imax <= 0": "Imax must be positive",
    "dPmax < 0": "dPmax must not be negative",
    "dPmin > 0": "dPmin must not be positive",
}
MOVED = {
    "v_low < Vdip": "starts in a dip, so Vdip is lowered to 0.01 pu under its voltage",
    "v_high > Vup": "starts at too high a voltage, so Vup is raised to 0.01 pu over it",
    "ip_min < 0": "is charging, so its least active current is lowered from zero to that",
}


class ElectricalControl(PlantModel):
    """Turns references for power into the converter's current commands.

    Other models move `Qext`, `Pplant`, `Pref` and `speed`. A subclass calls `control`.
    """

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config, "RenExciter", "reg", "bus", "busr")
        self.read("bus", "v")
        self.read("reg", "Pe", "Qe", constants=("p0", "q0", "ip0", "iq0"))
        self.regulated = DataSelect(self.busr, self.bus)
        self.v_remote = ExtAlgeb(model="Bus", src="v", indexer=self.regulated)
        self.constants(v0="v", v_remote0="v_remote", current0="sqrt(ip0**2 + iq0**2)")
        self.admit("current0", None, "Imax")
        self.constants(widened_imax=larger("Imax", "current0"))  # for initial values, which precede the widening
        self.lag("v_filtered", "v", "v0", "Trv")
        self.signal("v_divisor", larger("v_filtered", "0.01"))

        # A run never starts in a dip, which would freeze the controls from the outset.
        self.constants(v_low=smaller("Vdip", "(v0 - 0.01)"), v_high=larger("Vup", "(v0 + 0.01)"))
        self.signal("v_margin", "(v_high - v_low) / 2 - Abs(v - (v_high + v_low) / 2)")
        self.signal("normal", clip(f"(1 + v_margin / {DIP_EDGE_PU})", "0", "1"))
        self.constants(v_wanted="Vref0 + Indicator(Abs(Vref0) <= 0) * v0")
        self.constants(support_raw0=f"Kqv * {dead_band('(v_wanted - v0)', 'dbd1', 'dbd2')}")
        self.constants(support0=clip("support_raw0", "Iql1", "Iqh1"))
        self.signal("support_raw", f"Kqv * {dead_band('(v_wanted - v_filtered)', 'dbd1', 'dbd2')}")
        self.signal("support", clip("support_raw", "Iql1", "Iqh1"))

    def control(self, *, injection: str, injection0: str, bias: str, speed_gain: str, caps: tuple[str, str]) -> None:
        """`injection` is added to the reactive current. `caps` limit the active and reactive currents, as Imax does."""
        self._order_power(speed_gain)
        self.constants(ip_min=smaller("ip0", "0"))
        self.signal("ip_asked", clip("Pord / v_divisor", "ip_min", caps[0]), "ip0")
        self._room("iq_max", caps[1], "PQFLAG", "ip_asked")
        self.signal("iq_min", "-iq_max")
        self._order_reactive_current(injection0, bias)
        self.signal("iq_asked", f"QFLAG * voltage_pi + (1 - QFLAG) * iq_direct + {injection}", "iq0")
        self.signal("iq_command", clip("iq_asked", "iq_min", "iq_max"), "iq0")
        self._room("ip_max", caps[0], "(1 - PQFLAG)", "iq_command")
        self.signal("ip_command", self.limit_active_current(), "ip0")
        self.add_to("reg", "Ipcmd", "ip_command - ip0")
        self.add_to("reg", "Iqcmd", "iq_command - iq0")

    def limit_active_current(self) -> str:
        return clip("ip_asked", "-ip_max", "ip_max")

    def _room(self, name: str, cap: str, second: str, first_current: str) -> None:
        """The limit on one current, which if it comes `second` gets what the other leaves of Imax."""
        left = larger(f"({{0}}**2 - {first_current}**2)", "1e-6")  # the floor keeps the root's slope finite
        room = f"{second} * sqrt({left}) + (1 - {second}) * {{0}}"
        self.signal(f"{name}_room", room.format("Imax"), room.format("widened_imax"))
        self.signal(name, f"{name}_room" if cap == "Imax" else smaller(f"{name}_room", cap))

    def _order_power(self, speed_gain: str) -> None:
        self.constants(pord0="ip0 * v0", order_s=at_least_instant("Tpord"))
        self.signal("speed", "1")  # of the generator, relative to its initial speed
        self.signal("Pplant", "pord0")
        self.signal("Pref", "Pplant")
        force = clip(f"Pref * {speed_gain} - Pord", "dPmin * order_s", "dPmax * order_s")
        self.state("Pord", f"normal * {force}", "pord0", "order_s")
        self.confine("Pord", "PMIN", "PMAX")

    def _order_reactive_current(self, injection0: str, bias: str) -> None:
        self.constants(iq_base0=f"iq0 - {injection0}", q_loop="QFLAG * VFLAG", v_loop="QFLAG * (1 - VFLAG)")
        # The reference is a current times the voltage, a reactive power, or a voltage, as the flags choose.
        self.constants(qext0=f"(1 - QFLAG) * iq_base0 * v0 + q_loop * q0 + v_loop * (v_remote0 - {bias})")
        self.constants(
            q_per_p="PFFLAG * Piecewise(((q0 * QFLAG + qext0 * (1 - QFLAG)) / p0, p0**2 > 1e-12), (0, True))"
        )
        self.signal("Qext", "qext0")
        self.lag("p_filtered", "Pe", "p0", "Tp", used="PFFLAG")
        self.signal("Qref", "PFFLAG * (qext0 + q_per_p * (p_filtered - p0)) + (1 - PFFLAG) * Qext")
        force = "normal * (Qref / v_divisor - iq_direct)"
        self.state("iq_direct", force, "iq_base0", at_least_instant("Tiq"), used="1 - QFLAG")

        # Loops that are switched off start within their limits, so that none of those is reported as widened.
        self.constants(
            q_limited0="q_loop * q0 + (1 - q_loop) * QMin", v_order0="QFLAG * v_remote0 + (1 - QFLAG) * VMIN"
        )
        self.admit("q_limited0", "QMin", "QMax")
        self.signal("q_error", f"q_loop * ({clip('Qref', 'QMin', 'QMax')} - Qe)", "0")
        self.pi("q_pi", "q_error", ("Kqp", "Kqi"), ("VMIN", "VMAX"), "v_order0", "normal", used="q_loop")
        self.lag("v_regulated", "v_remote", "v_remote0", "Trv", used="QFLAG")
        v_order = f"VFLAG * q_pi + (1 - VFLAG) * {clip(f'Qref + {bias}', 'VMIN', 'VMAX')}"
        self.signal("v_error", f"QFLAG * ({v_order} - v_regulated)", "0")
        self.pi("voltage_pi", "v_error", ("Kvp", "Kvi"), ("iq_min", "iq_max"), "QFLAG * iq_base0", "normal", "QFLAG")
