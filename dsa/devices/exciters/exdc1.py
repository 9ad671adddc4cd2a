from dsa.devices.exciters.ieeex1 import IEEEX1


class EXDC1(IEEEX1):
    """PSLF's type DC1, whose output follows the shaft's speed. ANDES has no such model."""

    field_voltage = "omega * vp"
