"""Exciters with an alternator and a diode rectifier: the IEEE AC types."""

from typing import Any, ClassVar

from andes.core import ConstService
from andes.core.discrete import AntiWindup

from dsa.devices._saturation import quadratic
from dsa.devices.exciters._exciter import Exciter
from dsa.devices.exciters._supply import rectified, unrectified

AMPLIFIER = {"TR": 0.01, "TB": 1, "TC": 1, "KA": 80, "TA": 0.04}
LOAD = {"KC": 0.1, "KD": 0, "KE": 1}
SATURATION = {"E1": 0.0, "SE1": 0.0, "E2": 0.0, "SE2": 0.0}


class ACExciter(Exciter):
    """A subclass declares the regulator. It may read the alternator's field current VFE, which starts at VFE0."""

    positive: ClassVar[tuple[str, ...]] = ("KA", "TE")

    def declare_regulator(self) -> tuple[str, str]:
        """Returns the regulator's output, and the initial value of `vi`."""
        raise NotImplementedError

    def limit_alternator(self, voltage: Any) -> AntiWindup:
        return AntiWindup(voltage, 0, 0, no_upper=True)

    def declare(self) -> tuple[str, str]:
        excess = quadratic(self, "E1", "SE1", "E2", "SE2")
        field_current = f"KE * {{0}} + {excess} + KD * XadIfd"
        self.VE0 = ConstService(unrectified("vf0"))
        self.VFE0 = ConstService(field_current.format("VE0"))
        self.signal("VFE", field_current.format("VE"), "VFE0")
        regulator, error0 = self.declare_regulator()
        voltage = self.state("VE", "TE", f"{regulator} - VFE", "VE0")
        self.VE_lim = self.limit_alternator(voltage)
        return rectified("VE"), error0

    def stabilised_error(self) -> str:
        return f"vi - {self.washout('WF', 'VFE', 'VFE0', 'KF', 'TF')}"
