from typing import ClassVar

from dsa.devices.exciters._exciter import Exciter
from dsa.devices.exciters._stages import Lag, LeadLag, Limits, Stage
from dsa.devices.exciters._supply import SUPPLY, regulate_field


class ESST3A(Exciter):
    """IEEE type ST3A. ANDES's takes the stator current on the system base, not the machine's."""

    defaults: ClassVar[dict[str, float]] = {
        "TR": 0.01,
        "VIMAX": 0.8,
        "VIMIN": -0.1,
        "KM": 500,
        "TC": 3,
        "TB": 15,
        "KA": 50,
        "TA": 0.1,
        "VRMAX": 8,
        "VRMIN": 0,
        **SUPPLY,
        "VGMAX": 4,
        "THETAP": 0,
        "TM": 0.1,
        "VMMAX": 1,
        "VMMIN": 0.1,
    }
    positive: ClassVar[tuple[str, ...]] = ("KA", "KM", "VBMAX")

    def declare(self) -> tuple[str, str]:
        demand0 = regulate_field(self, Lag("LM", "KM", "TM", Limits("VMMIN", "VMMAX")))
        outer = [
            Stage("VI", Limits("VIMIN", "VIMAX")),
            LeadLag("LL", "TC", "TB"),
            Lag("LA", "KA", "TA", Limits("VRMIN", "VRMAX")),
        ]
        return "VB * VM", self.chain("vi", outer, demand0)
