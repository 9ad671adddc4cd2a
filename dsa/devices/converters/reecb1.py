from typing import Any, ClassVar

from dsa.devices.converters._electrical import IMPOSSIBLE, MOVED, ElectricalControl


class REECB1(ElectricalControl):
    """Electrical control of a solar plant, after WECC's REEC_B.

    ANDES's never subtracts the measured voltage in its voltage loop, divides by the unfiltered voltage, does not start
    steady when Vref0 is not the initial voltage, and leaves its gains on the system base.
    """

    defaults: ClassVar = {
        "PFFLAG": 0.0, "VFLAG": 0.0, "QFLAG": 0.0, "PQFLAG": 0.0, "Vdip": 0.8, "Vup": 1.2, "Trv": 0.02,
        "dbd1": -0.02, "dbd2": 0.02, "Kqv": 1.0, "Iqh1": 999.0, "Iql1": -999.0, "Vref0": 1.0, "Tp": 0.02,
        "QMax": 999.0, "QMin": -999.0, "VMAX": 999.0, "VMIN": -999.0, "Kqp": 1.0, "Kqi": 0.1, "Kvp": 1.0, "Kvi": 0.1,
        "Tiq": 0.02, "dPmax": 999.0, "dPmin": -999.0, "PMAX": 999.0, "PMIN": 0.0, "Imax": 999.0, "Tpord": 0.02,
    }  # fmt: skip
    dyr = ("busr", *defaults)
    impossible: ClassVar = IMPOSSIBLE
    moved: ClassVar = MOVED

    def __init__(self, system: Any, config: Any) -> None:
        super().__init__(system, config)
        self.control(injection="support", injection0="support0", bias="0", speed_gain="1", caps=("Imax", "Imax"))
