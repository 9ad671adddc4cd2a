from typing import ClassVar

from dsa.devices.exciters._exciter import Exciter
from dsa.devices.exciters._stages import PI, Lag, Limits
from dsa.devices.exciters._supply import SUPPLY, regulate_field


class ESST4B(Exciter):
    """IEEE type ST4B. VGMAX is not in PSS/E's record.

    ANDES's starts an integrator that has no gain away from zero, which shifts the regulator's limits. It also winds
    its integrators back at a limit, and takes the stator current on the system base.
    """

    defaults: ClassVar[dict[str, float]] = {
        "TR": 0.01,
        "KPR": 1,
        "KIR": 0,
        "VRMAX": 8,
        "VRMIN": 0,
        "TA": 0.1,
        "KPM": 1,
        "KIM": 0,
        "VMMAX": 8,
        "VMMIN": 0,
        **SUPPLY,
        "THETAP": 0,
        "VGMAX": 999,
    }
    dyr = tuple(defaults)[:-1]
    positive: ClassVar[tuple[str, ...]] = ("VBMAX",)
    impossible: ClassVar[dict[str, str]] = {"(KPR + KIR) * (KPM + KIM) <= 0": "each of the two regulators needs a gain"}

    def declare(self) -> tuple[str, str]:
        demand0 = regulate_field(self, PI("PI2", "KPM", "KIM", Limits("VMMIN", "VMMAX")))
        outer = [PI("PI1", "KPR", "KIR", Limits("VRMIN", "VRMAX")), Lag("LA", "1", "TA")]
        return "VB * VM", self.chain("vi", outer, demand0)
