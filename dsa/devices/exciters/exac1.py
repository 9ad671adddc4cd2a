from typing import ClassVar

from dsa.devices.exciters._ac import AMPLIFIER, LOAD, SATURATION, ACExciter
from dsa.devices.exciters._stages import Lag, LeadLag, Limits


class EXAC1(ACExciter):
    """IEEE type AC1 of 1981. ANDES's bypasses its voltage transducer, and lets the alternator's voltage go negative."""

    defaults: ClassVar[dict[str, float]] = (
        AMPLIFIER | {"VRMAX": 8, "VRMIN": 0, "TE": 0.8, "KF": 0.1, "TF": 1} | LOAD | SATURATION
    )

    def declare_regulator(self) -> tuple[str, str]:
        stages = [LeadLag("LL", "TC", "TB"), Lag("LA", "KA", "TA", Limits("VRMIN", "VRMAX"))]
        return "LA_y", self.chain(self.stabilised_error(), stages, "VFE0")
