from typing import ClassVar

from dsa.devices.exciters._ac import AMPLIFIER, LOAD, SATURATION, ACExciter
from dsa.devices.exciters._stages import Lag, LeadLag, Limits, Stage


class ESAC1A(ACExciter):
    """IEEE type AC1A.

    ANDES's computes the rate feedback but never subtracts it, ignores VRMAX and VRMIN, and misreads the DYR record.
    """

    defaults: ClassVar[dict[str, float]] = (
        AMPLIFIER
        | {"VAMAX": 999, "VAMIN": -999, "TE": 0.8, "KF": 0.1, "TF": 1}
        | LOAD
        | SATURATION
        | {"VRMAX": 7.3, "VRMIN": -7.3}
    )

    def declare_regulator(self) -> tuple[str, str]:
        stages = [
            LeadLag("LL", "TC", "TB"),
            Lag("LA", "KA", "TA", Limits("VAMIN", "VAMAX")),
            Stage("VR", Limits("VRMIN", "VRMAX")),
        ]
        return "VR_y", self.chain(self.stabilised_error(), stages, "VFE0")
