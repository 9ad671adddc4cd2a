from typing import ClassVar

from dsa.devices.exciters._ac import AMPLIFIER, LOAD, SATURATION, ACExciter
from dsa.devices.exciters._stages import Lag, LeadLag, Limits, Stage, positive_part


class EXAC2(ACExciter):
    """IEEE type AC2 of 1981, with its field current limiter.

    ANDES's starts with KL in place of KH, and holds the amplifier to the regulator's limits.
    """

    defaults: ClassVar[dict[str, float]] = (
        AMPLIFIER
        | {"VAMAX": 8, "VAMIN": 0, "KB": 1, "VRMAX": 8, "VRMIN": 0, "TE": 0.8, "KL": 1, "KH": 1, "KF": 0.1, "TF": 1}
        | LOAD
        | {"VLR": 0}
        | SATURATION
    )
    positive: ClassVar[tuple[str, ...]] = ("KA", "KB", "KL", "TE")

    def declare_regulator(self) -> tuple[str, str]:
        self.widen("VL_upper", "VFE0 + VFE0 / (KB * KL)", upper="VLR")
        demand = "LA_y - KH * VFE"
        # The low-value gate. SymPy recurses for ever on a Piecewise of these two expressions.
        self.signal("gate", f"{demand} - {positive_part(f'{demand} - KL * (VLR - VFE)')}", "VFE0 / KB")
        self.chain("KB * gate", [Stage("VR", Limits("VRMIN", "VRMAX"))], "VFE0")
        stages = [LeadLag("LL", "TC", "TB"), Lag("LA", "KA", "TA", Limits("VAMIN", "VAMAX"))]
        return "VR_y", self.chain(self.stabilised_error(), stages, "VFE0 / KB + KH * VFE0")
