"""What every exciter shares: the voltage error, and the means to wire a block diagram."""

from collections.abc import Sequence
from typing import Any, ClassVar

from andes.core import ConstService, ExtAlgeb, ExtParam, ExtService, ExtState, IdxParam, State
from andes.core.discrete import HardLimiter

from dsa.devices._control import Control, larger, ratio
from dsa.devices.exciters._stages import Stage, or_one


class Exciter(Control):
    """A subclass lists its parameters in `defaults`, in DYR order, and wires its diagram in `declare`.

    It reads the voltage error `vi`, to which a stabiliser adds, and the machine's `vbus`, `XadIfd` and initial `vf0`.
    Constants that name such variables take their initial values.
    """

    positive: ClassVar[tuple[str, ...]] = ("KA",)

    def __init_subclass__(cls) -> None:
        names = cls.defaults
        pairs = [(name, name.replace("MIN", "MAX")) for name in names if "MIN" in name]
        times = [name for name in names if name.startswith("T") and name not in (*cls.positive, "THETAP")]
        cls.dyr = vars(cls).get("dyr", tuple(names))
        cls.impossible = (
            vars(cls).get("impossible", {})
            | {f"{name} <= 0": f"{name} must be positive" for name in cls.positive}
            | {f"{name} < 0": f"{name} must not be negative" for name in times}
            | {f"{low} > {high}": f"{low} must not exceed {high}" for low, high in pairs if high in names}
        )
        if "SE1" in names:
            cls.impossible["E1 * SE1 * E2 * SE2 * (E2 - E1) * (E2 * SE2 - E1 * SE1) < 0"] = (
                "saturation must rise with E"
            )

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config, "Exciter", syn=IdxParam(model="SynGen", mandatory=True, status_parent=True))
        machine = {"model": "SynGen", "indexer": self.syn}
        self.Sn = ExtParam(src="Sn", export=False, **machine)
        self.bus = ExtParam(src="bus", export=False, vtype=str, **machine)
        self.vf0 = ExtService(src="vf", **machine)
        self.omega = ExtState(src="omega", **machine)
        self.XadIfd = ExtAlgeb(src="XadIfd", **machine)
        self.vbus = ExtAlgeb(model="Bus", src="v", indexer=self.bus)
        self.signal("v", "vbus")  # a compensator adds to this

        field_voltage, error0 = self.declare()
        self.signal("vout", field_voltage, "vf0")
        self.vf = ExtAlgeb(src="vf", e_str="ue * (vout - vf0)", **machine)
        self.vref0 = ConstService(f"vbus + {error0}", info="voltage reference")
        if "TR" in self.defaults:
            self.state("LG_y", "TR", "v - LG_y", "vbus")
        self.signal("vi", "vref0 - LG_y" if "TR" in self.defaults else "vref0 - v", error0)

    def declare(self) -> tuple[str, str]:
        """Returns the field voltage, and the initial value of `vi`."""
        raise NotImplementedError

    def state(self, name: str, time_constant: str, rate: str, start: str) -> State:
        """time_constant × d(name)/dt = rate."""
        if time_constant not in self.defaults:
            setattr(self, f"{name}_T", ConstService(time_constant))
            time_constant = f"{name}_T"
        setattr(self, name, State(v_str=start, e_str=rate, t_const=getattr(self, time_constant)))
        return getattr(self, name)

    def widen(self, name: str, start: str, lower: str = "", upper: str = "") -> None:
        """A limiter that drives nothing: by it the engines widen one limit to admit `start`, and report that."""
        setattr(self, f"{name}0", ConstService(start))
        bounds = (getattr(self, limit) if limit else 0 for limit in (lower, upper))
        setattr(self, name, HardLimiter(getattr(self, f"{name}0"), *bounds, no_lower=not lower, no_upper=not upper))

    def washout(self, name: str, u: str, start: str, k: str, lag: str) -> str:
        """s k / (1 + s lag), which is NAME_gain × (u − NAME_x). It gives nothing when `lag` is zero."""
        setattr(self, f"{name}_gain", ConstService(ratio(k, lag)))
        self.state(f"{name}_x", or_one(lag), f"{u} - {name}_x", start)
        return f"{name}_gain * ({u} - {name}_x)"

    def chain(self, u: str, stages: Sequence[Stage], output0: str, looped: bool = False) -> str:
        """Pass `u` through the stages, which start at rest with the output `output0`. Returns the initial input."""
        start = output0
        for stage in reversed(stages):
            setattr(self, stage.y0, ConstService(start))
            setattr(self, stage.u0, ConstService(stage.steady_input()))
            start = stage.u0
        for stage in stages:
            stage.declare(self, u, looped)
            u = stage.y
        return start

    def loop(
        self, name: str, u: str, stages: Sequence[Stage], output0: str, gain: str, offset: str, cap: str = ""
    ) -> str:
        """A `chain` whose input is `u` less the feedback min(gain × output + offset, cap). `name` is the output.

        The stages never invert, so the output is that of the loop without limits, passed once through the limits.
        """
        feedback = f"{gain} * {name} + {offset}"
        start = self.chain(f"{name}_error", stages, output0, looped=True)
        self.signal(
            f"{name}_error", larger(f"{u} - ({feedback})", f"{u} - {cap}") if cap else f"{u} - ({feedback})", start
        )

        forward, bias = "1", "0"
        for stage in stages:
            forward, bias = f"{stage.gain} * {forward}", f"({stage.gain} * {bias} + {stage.offset})"
        free = f"({u} - ({offset}) - {gain} * {bias}) / (1 + {gain} * {forward})"
        value = f"{name}_free"
        self.signal(value, larger(free, f"{u} - {cap}") if cap else free, start)
        for stage in stages:
            output = name if stage is stages[-1] else f"{stage.name}_free"
            self.signal(output, stage.output(value), stage.y0)
            value = output
        return start
