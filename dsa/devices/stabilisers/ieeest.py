from typing import Any, ClassVar

from andes.core import ConstService, State

from dsa.devices._control import ratio
from dsa.devices.stabilisers._stabiliser import Stabiliser, check_inputs


class IEEEST(Stabiliser):
    """IEEE single-input stabiliser, as PSS/E's IEEEST.

    ANDES's drops the filter's numerator when A4 is zero, is singular when A1 to A6 all are, and takes accelerating
    power to be the change in mechanical power.
    """

    defaults: ClassVar = {
        "MODE": 1.0, "A1": 1.0, "A2": 1.0, "A3": 1.0, "A4": 1.0, "A5": 1.0, "A6": 1.0,
        "T1": 1.0, "T2": 1.0, "T3": 1.0, "T4": 1.0, "T5": 1.0, "T6": 1.0,
        "KS": 1.0, "LSMAX": 0.3, "LSMIN": -0.3, "VCU": 0.0, "VCL": 0.0,
    }  # fmt: skip
    dyr = ("MODE", "busr", *tuple(defaults)[1:])
    impossible: ClassVar = {
        **check_inputs("MODE"),
        "(A6 != 0) & (A2 + A4 + A1 * A3 == 0)": "the filter's numerator is of higher order than its denominator",
        "(A5 != 0) & (A1 + A2 + A3 + A4 == 0)": "the filter has a numerator and no denominator",
        "(T5 > 0) & (T6 <= 0)": "the washout's time constant T6 must be positive",
        "(LSMAX < 0) | (LSMIN > 0)": "LSMIN to LSMAX must include zero",
    }

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config)
        self.measure("measured", "MODE")
        # The filter is (1 + A5 s + A6 s^2) / (1 + A1 s + A2 s^2) (1 + A3 s + A4 s^2). Its numerator needs a factor of
        # second order beneath it: the second as given, or else the first, or else the product of the two.
        self.as_given = ConstService("Indicator(A4 > 0)")
        self.swapped = ConstService("(1 - as_given) * Indicator(A2 > 0)")
        self.merged = ConstService("1 - as_given - swapped")
        self._section("lowpass", "measured", ("0", "0"), ("as_given * A1 + swapped * A3", "as_given * A2"))
        beneath = ("(1 - as_given) * A1 + (1 - swapped) * A3", "A4 + swapped * A2 + merged * A1 * A3")
        self._section("notch", "lowpass", ("A5", "A6"), beneath)

        phased = self.lead_lags("phase", "notch", (self.T1, self.T2), (self.T3, self.T4))
        self.washout("washed", f"KS * {phased}", self.T5, self.T6)
        self.feed_within_cutoffs("washed", "v")

    def _section(self, name: str, u: str, numerator: tuple[str, str], denominator: tuple[str, str]) -> None:
        """(1 + n1 s + n2 s^2) / (1 + d1 s + d2 s^2), with as many states as the denominator's order."""
        (n1, n2), (d1, d2) = numerator, (f"{name}_d1", f"{name}_d2")
        second, x, rate = f"{name}_second", f"{name}_x", f"{name}_rate"
        constants = {
            d1: denominator[0],
            d2: denominator[1],
            second: f"Indicator({d2} > 0)",
            f"{name}_T": f"{second} + (1 - {second}) * {d1}",
            f"{name}_direct": f"{ratio(n2, d2)} + (1 - {second}) * {ratio(n1, d1)}",
            f"{name}_of_rate": f"{second} * ({n1} - {name}_direct * {d1})",
        }
        self.constants(**constants)
        pull = f"{second} * ({u} - {x} - {d1} * {rate}) - (1 - {second}) * {rate}"
        setattr(self, rate, State(v_str="0", e_str=pull, t_const=getattr(self, d2)))
        motion = f"{second} * {rate} + (1 - {second}) * ({u} - {x})"
        setattr(self, x, State(v_str="0", e_str=motion, t_const=getattr(self, f"{name}_T")))
        self.signal(name, f"{x} + {name}_of_rate * {rate} + {name}_direct * ({u} - {x})", initial="0")
