from dsa.devices.exciters.ieeex1 import IEEEX1


class EXDC2(IEEEX1):
    """IEEE type DC2 of 1981, whose regulator is fed from the terminals.

    ANDES's has fixed limits and multiplies the output by the speed, which is our EXDC1.
    """

    regulator_supply = "vbus"
