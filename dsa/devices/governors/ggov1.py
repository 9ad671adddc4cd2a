from collections.abc import Sequence
from typing import Any, ClassVar

from andes.core import AntiWindup, ConstService, ExtAlgeb, ExtService, Lag, LeadLag, Limiter, State

from dsa.devices._control import clip, dead_band, larger, ratio, smaller
from dsa.devices.governors._governor import MEMORY_S, Governor
from dsa.errors import InputError

UNLIMITED = 10.0  # a fuel demand that is never the lowest


class GGOV1(Governor):
    """General-purpose governor, as PSS/E's GGOV1 and IEEE PES-TR1 (2013). ANDES runs a TGOV1 in its place.

    The lowest of three fuel demands, for speed, load and acceleration, is the fuel stroke `fsr`. The integrators of all
    three track `fsr`, so none winds up while another is in control. Rup and Rdown limit changes of Ldref, which is
    constant here. A state that an option switches off has a zero time constant, and so costs nothing.
    """

    defaults: ClassVar = {
        "Rselect": 1.0, "Flag": 1.0, "R": 0.04, "Tpelec": 1.0, "maxerr": 0.05, "minerr": -0.05,
        "Kpgov": 10.0, "Kigov": 2.0, "Kdgov": 0.0, "Tdgov": 1.0, "Vmax": 1.0, "Vmin": 0.15, "Tact": 0.5,
        "Kturb": 1.5, "Wfnl": 0.2, "Tb": 0.1, "Tc": 0.0, "Tfload": 3.0, "Kpload": 2.0, "Kiload": 0.67, "Ldref": 1.0,
        "Dm": 0.0, "Ropen": 0.1, "Rclose": -0.1, "Kimw": 0.0, "Aset": 0.01, "Ka": 10.0, "Ta": 0.1,
        "db": 0.0, "Tsa": 4.0, "Tsb": 5.0,
    }  # fmt: skip
    dyr = (
        "Rselect", "Flag", "R", "Tpelec", "maxerr", "minerr", "Kpgov", "Kigov", "Kdgov", "Tdgov", "Vmax", "Vmin",
        "Tact", "Kturb", "Wfnl", "Tb", "Tc", "Teng", "Tfload", "Kpload", "Kiload", "Ldref", "Dm", "Ropen", "Rclose",
        "Kimw", "Aset", "Ka", "Ta", "Tn", "db", "Tsa", "Tsb", "Rup", "Rdown",
    )  # fmt: skip
    refused: ClassVar = {"Teng": "an engine's transport delay"}
    unused = ("Rup", "Rdown")
    impossible: ClassVar = {
        "Kturb <= 0": "the turbine's gain Kturb must be positive",
        "Tfload <= 0": "the load limiter's time constant Tfload must be positive",
        "Vmax < Vmin": "Vmax is below Vmin",
        "(maxerr < 0) | (minerr > 0)": "minerr to maxerr must include zero",
        "(Ropen < 0) | (Rclose > 0)": "Rclose to Ropen must include zero",
        "Aset < 0": "the acceleration limit Aset is negative",
    }

    @classmethod
    def from_dyr(cls, values: Sequence[float]) -> dict[str, float]:
        if values[0] not in (1, 0, -1, -2):
            raise InputError(f"GGOV1 has no droop signal Rselect = {values[0]:g}; it is 1, 0, -1 or -2")
        return super().from_dyr(values)

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config)
        self.fsr0 = ConstService("p0 / Kturb + Wfnl")
        self.Tmemory = ConstService(f"{MEMORY_S}")
        self._speed_error()
        self._speed_control()
        self._load_control()
        self._acceleration_control()

        self.signal("fsr_lower", smaller("fsrn", "fsrt"), initial="fsr0")
        self.signal("fsr_lowest", smaller("fsr_lower", f"fsra + (1 - limits_acceleration) * {UNLIMITED}"), "fsr0")
        self.limit = Limiter(self.fsr_lowest, lower=self.Vmin, upper=self.Vmax, info="widens Vmin and Vmax")
        self.signal("fsr", clip("fsr_lowest", "Vmin", "Vmax"), initial="fsr0")

        self.lagged = ConstService("Indicator(Tact > 0)")
        travel = clip("fsr - valve", "Rclose * Tact", "Ropen * Tact")
        self.valve = State(v_str="fsr0", e_str=f"lagged * {travel} + (1 - lagged) * (fsr - valve)", t_const=self.Tact)
        self.signal("fuel", "valve * (1 + Flag * slip)")
        self.turbine = LeadLag("Kturb * (fuel - Wfnl)", T1=self.Tc, T2=self.Tb)
        self.damping = ConstService("Dm * Indicator(Dm > 0)")
        self.drive("turbine_y - damping * slip")

    def _speed_error(self) -> None:
        """Declare `offset`, the speed error before its dead band and limits, less any droop on `fsr`."""
        self.Pe = ExtAlgeb(model="SynGen", src="Pe", indexer=self.syn)
        self.Pe0 = ExtService(model="SynGen", src="Pe", indexer=self.syn)
        self.power = State(v_str="0", e_str="(Pe - Pe0) / rating - power", t_const=self.Tpelec)

        self.resets = ConstService("Indicator(Kimw > 0)")
        self.reset_min = ConstService("-1.1 * R")
        self.reset_max = ConstService("1.1 * R")
        self.reset = State(v_str="0", e_str="-Kimw * power - (1 - resets) * reset", t_const=self.resets)
        self.reset_limit = AntiWindup(self.reset, lower=self.reset_min, upper=self.reset_max)

        self.on_power = ConstService("Indicator(Rselect > 0)")
        self.on_valve = ConstService("Indicator(Abs(Rselect + 1) <= 0) * Indicator(Tact > 0)")
        self.on_fsr = ConstService("Indicator(Rselect < 0) - on_valve")
        self.signal("offset", "reset - slip - R * (on_power * power + on_valve * (valve - fsr0))")

    def _speed_control(self) -> None:
        """Declare `fsrn`, from a PID controller."""
        self.Kd = ConstService(ratio("Kdgov", "Tdgov"))
        self.Td = ConstService("Tdgov * Indicator(Abs(Kd) > 0)")
        self.derives = ConstService("Indicator(Td > 0)")
        self.signal("banded", dead_band("(offset - on_fsr * R * (fsr - fsr0))", "-db", "db"), initial="0")
        error = clip("banded", "minerr", "maxerr")
        self.past_error = State(v_str="0", e_str=f"derives * {error} - past_error", t_const=self.Td)
        self.speed_integral = self._tracking("speed_integral", "Kpgov", "Kigov", error, initial_error="0")

        # Droop on fsr closes a loop through the direct gain. It is solved as if fsr were fsrn, which gives the right
        # fsrn when that is the lowest demand, and otherwise one that is still not the lowest.
        self.loop = ConstService("1 / (1 + on_fsr * R * (Kpgov + Kd))")
        opened = dead_band("(offset - on_fsr * R * (speed_integral - Kd * past_error - fsr0))", "-db", "db")
        self.signal("solved", f"loop * {opened}", initial="0")
        direct = f"(Kpgov + Kd) * {clip('solved', 'minerr', 'maxerr')}"
        self.signal("fsrn", f"speed_integral + {direct} - Kd * past_error", initial="fsr0")

    def _load_control(self) -> None:
        """Declare `fsrt`, from a PI controller that holds the exhaust temperature to that of the load Ldref."""
        self.derates = ConstService("Indicator(Dm < 0)")
        self.signal("heat", "fuel * (1 - derates + derates * Abs(1 + slip) ** Dm)", initial="fsr0")
        self.sensor = LeadLag("Kturb * (heat - Wfnl)", T1=self.Tsa, T2=self.Tsb)
        self.load = Lag(self.sensor_y, T=self.Tfload, K=1)
        self.load_limit = Limiter(self.load_y, lower=0, upper=self.Ldref, no_lower=True, info="only widens Ldref")

        self.load_margin0 = ConstService(larger("(Ldref - p0) / Kturb", "0"))
        self.load_integral = self._tracking(
            "load_integral", "Kpload", "Kiload", "(Ldref - load_y) / Kturb", "load_margin0"
        )
        self.limits_load = ConstService("Indicator(Kpload + Kiload > 0)")
        self.fsrt_max = ConstService(larger("fsr0", "1"))
        demand = f"load_integral + Kpload * (Ldref - load_y) / Kturb + (1 - limits_load) * {UNLIMITED}"
        at_start = f"load_integral + Kpload * load_margin0 + (1 - limits_load) * {UNLIMITED}"
        self.signal("fsrt", smaller(demand, "fsrt_max"), initial=smaller(at_start, "fsrt_max"))

    def _acceleration_control(self) -> None:
        """Declare `fsra`, which lets fsr rise no faster than Ka (Aset - acceleration)."""
        self.limits_acceleration = ConstService("Indicator(Ka > 0) * Indicator(Ta > 0)")
        self.Kaccel = ConstService(ratio("Ka", "Ta"))
        self.past_slip = Lag(self.slip, T=self.Ta, K=1)
        headroom = f"{MEMORY_S} * (Ka * Aset - Kaccel * (slip - past_slip_y))"
        self.fsra = State(
            v_str=f"fsr0 + {MEMORY_S} * Ka * Aset", e_str=f"fsr + {headroom} - fsra", t_const=self.Tmemory
        )

    def _tracking(self, name: str, kp: str, ki: str, error: str, initial_error: str) -> State:
        """The integral of ki * error while its controller sets fsr. Otherwise it follows fsr, at the rate ki / kp."""
        setattr(self, f"{name}_alone", ConstService(f"Indicator({kp} <= 0) * Indicator({ki} > 0)"))
        setattr(self, f"{name}_rate", ConstService(f"{ratio(ki, kp)} + {name}_alone / {MEMORY_S}"))
        return State(
            v_str=f"fsr0 + {name}_alone * {MEMORY_S} * {ki} * {initial_error}",
            e_str=f"{name}_rate * (fsr - {name}) + {name}_alone * {ki} * {error}",
        )
