from typing import Any, ClassVar

from andes.core import ExtAlgeb, ExtParam
from andes.core.service import DataSelect

from dsa.devices._control import clip, dead_band, larger, ratio, smaller
from dsa.devices.converters._plant import PlantModel, ordered, switches

OF_THE_LINE = 999.0  # Rc and Xc that an ANDES file leaves blank are the monitored branch's own


class REPCA1(PlantModel):
    """Plant controller, after WECC's REPC_A. It measures the unit's output, or the flow into `line` at its from end.

    ANDES's measures nothing when no line is given, ignores the line's tap and charging, applies its limits to the
    change in each output, and leaves its gains on the system base.
    """

    defaults: ClassVar = {
        "VCFlag": 0.0, "RefFlag": 0.0, "Fflag": 0.0, "Tfltr": 0.02, "Kp": 1.0, "Ki": 0.1, "Tft": 1.0, "Tfv": 1.0,
        "Vfrz": 0.8, "Rc": OF_THE_LINE, "Xc": OF_THE_LINE, "Kc": 0.0, "emax": 999.0, "emin": -999.0,
        "dbd1": -0.1, "dbd2": 0.1, "Qmax": 999.0, "Qmin": -999.0, "Kpg": 1.0, "Kig": 0.1, "Tp": 0.02,
        "fdbd1": -0.0002833, "fdbd2": 0.0002833, "femax": 0.05, "femin": -0.05, "Pmax": 999.0, "Pmin": -999.0,
        "Tg": 0.02, "Ddn": 10.0, "Dup": 10.0, "PLflag": 1.0,
    }  # fmt: skip
    dyr = ("busr", "line_from", "line_to", "line_circuit", *list(defaults)[:-1])  # PLflag is ANDES's alone
    impossible: ClassVar = {
        **switches("VCFlag", "RefFlag", "Fflag"),
        **ordered(("Qmin", "Qmax"), ("Pmin", "Pmax")),
        **{f"{name} > 0": f"{name} must not be positive" for name in ("dbd1", "fdbd1", "emin", "femin")},
        **{f"{name} < 0": f"{name} must not be negative" for name in ("dbd2", "fdbd2", "emax", "femax")},
    }

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config, "RenPlant", "ree", "reg", "bus", "busr", "busf", "line")
        self.read("reg", "Pe", "Qe", constants=("rating", "p0", "q0"))
        self.read("ree", constants=("qext0", "pord0"))
        self.read("busf", "f")
        self.regulated = DataSelect(self.busr, self.bus)
        for name in ("r", "x", "b", "tap", "phi", "bus1", "bus2"):
            kind = str if name.startswith("bus") else float
            setattr(self, name, ExtParam("ACLine", name, self.line, vtype=kind, allow_none=True, default=0))
        for suffix, bus in {"": self.regulated, "t": self.bus, "1": self.bus1, "2": self.bus2}.items():
            for part in "va":
                setattr(self, part + suffix, ExtAlgeb(model="Bus", src=part, indexer=bus))
        self._measure()
        self._control_reactive_power()
        self._control_active_power()

    def _measure(self) -> None:
        """Declares `p_flow`, `q_flow` and `v_compensated`, and their initial values."""
        self.constants(on_line="Indicator(r**2 + x**2 > 0)")

        def either(line: str, own: str) -> str:
            return f"Piecewise(({line}, on_line > 0), ({own}, True))"

        self.constants(
            turns=either("tap", "1"),
            shift=either("phi", "0"),
            g_series=either(ratio("r / rating", "(r**2 + x**2)"), "0"),
            b_series=either(ratio("-x / rating", "(r**2 + x**2)"), "0"),
            b_end=either("b / 2 / rating", "0"),
            r_drop=f"Piecewise((Rc, Rc < {OF_THE_LINE}), ({either('r * rating', '0')}, True))",
            x_drop=f"Piecewise((Xc, Xc < {OF_THE_LINE}), ({either('x * rating', '0')}, True))",
        )
        near, far, across = "(v1 / turns)**2", "v1 * v2 / turns", "(a1 - a2 - shift)"
        p = f"{near} * g_series - {far} * (g_series * cos{across} + b_series * sin{across})"
        q = f"-{near} * (b_series + b_end) - {far} * (g_series * sin{across} - b_series * cos{across})"
        self.constants(p_flow0=either(p, "p0"), q_flow0=either(q, "q0"))
        self.signal("p_flow", either(p, "Pe"))
        self.signal("q_flow", either(q, "Qe"))

        # In the frame of the bus where the flow is measured, the current is (p - jq) / v.
        def compensated(p: str, q: str, v: str) -> str:
            real = f"v * {either('cos(a - a1)', 'cos(a - at)')} - (r_drop * {p} + x_drop * {q}) / {v}"
            imaginary = f"v * {either('sin(a - a1)', 'sin(a - at)')} - (x_drop * {p} - r_drop * {q}) / {v}"
            return f"VCFlag * sqrt(({real})**2 + ({imaginary})**2 + 1e-12) + (1 - VCFlag) * (v + Kc * {q})"

        self.constants(v_flow0=either("v1", "vt"), v_compensated0=compensated("p_flow0", "q_flow0", "v_flow0"))
        self.signal("v_measured", either("v1", "vt"))
        self.signal("v_flow", larger("v_measured", "0.01"))
        self.signal("v_compensated", compensated("p_flow", "q_flow", "v_flow"))

    def _control_reactive_power(self) -> None:
        self.constants(wanted="RefFlag * v_compensated0 + (1 - RefFlag) * q_flow0")
        self.lag("seen", "RefFlag * v_compensated + (1 - RefFlag) * q_flow", "wanted", "Tfltr")
        self.signal("q_offset", dead_band("(wanted - seen)", "dbd1", "dbd2"), "0")
        self.signal("q_error", clip("q_offset", "emin", "emax"), "0")
        self.signal("running", "Piecewise((0, v < Vfrz), (1, True))")
        self.pi("q_pi", "q_error", ("Kp", "Ki"), ("Qmin", "Qmax"), "qext0", "running")
        self.lag("q_lagged", "q_pi", "qext0", "Tfv")
        self.constants(lead=ratio("Tft", "Tfv"))
        self.signal("q_order", "q_lagged + lead * (q_pi - q_lagged)")
        self.add_to("ree", "Qext", "q_order - qext0")

    def _control_active_power(self) -> None:
        self.signal("f_error", dead_band("(1 - f)", "fdbd1", "fdbd2"), "0")
        self.lag("p_seen", "p_flow", "p_flow0", "Tp", used="Fflag")
        droop = f"Ddn * {smaller('f_error', '0')} + Dup * {larger('f_error', '0')}"
        self.signal("p_offset", f"Fflag * (PLflag * (p_flow0 - p_seen) + {droop})", "0")
        self.signal("p_error", clip("p_offset", "femin", "femax"), "0")
        self.pi("p_pi", "p_error", ("Kpg", "Kig"), ("Pmin", "Pmax"), "Fflag * pord0 + (1 - Fflag) * Pmin", used="Fflag")
        self.lag("p_order", "p_pi", "pord0", "Tg", used="Fflag")
        self.add_to("ree", "Pplant", "p_order - pord0")
