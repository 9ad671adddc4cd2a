from typing import Any, ClassVar

from andes.core import ConstService, State

from dsa.devices._control import clip, dead_band, ratio
from dsa.devices.governors._governor import MEMORY_S
from dsa.devices.governors._steam import Steam

POINTS = range(1, 6)
CURVE = {f"{axis}{i}": 0.0 for i in POINTS for axis in ("GV", "PGV")}


class WSIEG1(Steam):
    """IEEEG1 with a speed dead band, valve backlash and a valve curve, as PSS/E's WSIEG1. ANDES has none.

    The curve runs from (0, 0) through the points given to (1, 1), and has unit slope beyond its ends. A point whose GV
    does not rise is unused.
    """

    defaults: ClassVar = {**Steam.defaults, "db1": 0.0, "db2": 0.0, **CURVE, "IBLOCK": 0.0}
    dyr = (*Steam.dyr, "db1", "err", "db2", *CURVE, "IBLOCK")
    refused: ClassVar = {**Steam.refused, "err": "hysteresis in the speed dead band"}
    impossible: ClassVar = {
        **{when: message for when, message in Steam.impossible.items() if when != "PMAX < PMIN"},
        "(PMAX < PMIN) & ((IBLOCK < 2) | (PMAX != 0))": "PMAX is below PMIN",
    }

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config)
        self._knots()
        self.valve0 = ConstService(_interpolate("steam0", "y", "x"))
        # IBLOCK 1 and 3 turn a zero PMIN into the initial position; 2 and 3 do so for PMAX.
        blocks_closing = "Indicator(Abs(Abs(IBLOCK - 2) - 1) <= 0) * Indicator(Abs(PMIN) <= 0)"
        self.valve_min = ConstService(f"PMIN + {blocks_closing} * valve0")
        self.valve_max = ConstService("PMAX + Indicator(IBLOCK >= 2) * Indicator(Abs(PMAX) <= 0) * valve0")
        self.signal("speed", dead_band("slip", "-db1", "db1"))
        self.servo("speed", "valve0", "position", self.valve_min, self.valve_max)

        self.Tslack = ConstService(f"{MEMORY_S}")
        self.last_position = State(v_str="valve0", e_str="position - last_position", t_const=self.Tslack)
        self.signal("position", clip("last_position", "valve - db2", "valve + db2"))
        self.signal("steam", _interpolate("position", "x", "y"))
        self.turbine(self.steam)

    def _knots(self) -> None:
        """Declare the curve's corners (x0, y0) to (x6, y6). An unused point repeats the one before."""
        self.x0 = ConstService("0")
        self.y0 = ConstService("Indicator(GV1 <= 0) * PGV1")
        for i, point in enumerate([*((f"GV{i}", f"PGV{i}") for i in POINTS), ("1", "1")]):
            for axis, value in zip("xy", point, strict=True):
                step = f"Indicator({point[0]} > x{i}) * ({value} - {axis}{i})"
                setattr(self, f"{axis}{i + 1}", ConstService(f"{axis}{i} + {step}"))
            rise, run = f"y{i + 1} - y{i}", f"x{i + 1} - x{i}"
            setattr(self, f"dy_dx{i}", ConstService(ratio(rise, run)))
            setattr(self, f"dx_dy{i}", ConstService(ratio(run, rise)))


def _interpolate(at: str, u: str, v: str) -> str:
    """The curve's coordinate `v` where its coordinate `u` is `at`."""
    segments = [f"({v}{i} + d{v}_d{u}{i} * ({at} - {u}{i}), {at} <= {u}{i + 1})" for i in range(6)]
    return f"Piecewise(({v}0 + {at} - {u}0, {at} <= {u}0), {', '.join(segments)}, ({v}6 + {at} - {u}6, True))"
