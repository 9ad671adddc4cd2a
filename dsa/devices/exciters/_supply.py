"""The rectifier of AC and static exciters, and the supply that static exciters draw from the machine's terminals."""

from typing import Any

from andes.core import ConstService, ExtAlgeb

from dsa.devices._control import smaller
from dsa.devices.exciters._stages import Stage, positive_part

# IEEE 421.5 rounds these to 0.433, 0.577 and 1.732, which leaves gaps between the rectifier's modes.
ROOT3 = 3**0.5
SUPPLY = {"KG": 1, "KP": 4, "KI": 0.1, "VBMAX": 18, "KC": 0.1, "XL": 0.01}  # the defaults of `regulate_field`
LOADING = positive_part("KC * XadIfd")


def rectified(ve: str) -> str:
    """VE × FEX(KC × Ifd / VE), written so that it holds when VE is zero."""
    modes = (
        f"({ve} - {LOADING} / {ROOT3}, {LOADING} <= {ROOT3 / 4} * {ve})",
        f"(sqrt(Abs(0.75 * {ve}**2 - {LOADING}**2)), {LOADING} <= 0.75 * {ve})",
        f"({ROOT3} * ({ve} - {LOADING}), {LOADING} <= {ve})",
    )
    return f"Piecewise({', '.join(modes)}, (0, True), evaluate=False)"


def unrectified(efd: str) -> str:
    """The VE that the rectifier turns into `efd`."""
    modes = (
        f"({efd} + {LOADING} / {ROOT3}, {ROOT3} * {LOADING} <= {efd})",
        f"(sqrt(({efd}**2 + {LOADING}**2) / 0.75), {LOADING} <= {ROOT3} * {efd})",
    )
    return f"Piecewise({', '.join(modes)}, ({efd} / {ROOT3} + {LOADING}, True), evaluate=False)"


def terminal_phasor(model: Any, voltage_gain: tuple[str, str], current_gain: tuple[str, str]) -> str:
    """|a V + b I| for complex a and b, each given as (real, imaginary), with I on the machine's rating."""
    for name in ("vd", "vq", "Id", "Iq"):
        setattr(model, name, ExtAlgeb(model="SynGen", src=name, indexer=model.syn))
    model.a_re, model.a_im = (ConstService(part) for part in voltage_gain)
    model.b_re, model.b_im = (ConstService(f"({part}) * sys_mva / Sn") for part in current_gain)
    real, imaginary = "a_re * vd - a_im * vq + b_re * Id - b_im * Iq", "a_re * vq + a_im * vd + b_re * Iq + b_im * Id"
    # The tiny term keeps the slope finite at a tripped machine, where the phasor is zero.
    return f"sqrt(({real})**2 + ({imaginary})**2 + 1e-20)"


def regulate_field(model: Any, regulator: Stage) -> str:
    """The inner loop of IEEE types ST3A and ST4B, from the demand LA_y to VB × VM. Returns the initial demand.

    The supply VB is |KP V + j (KI + KP XL) I|, with KP at THETAP degrees, rectified.
    """
    real, imaginary = "KP * cos(THETAP * pi / 180)", "KP * sin(THETAP * pi / 180)"
    source = terminal_phasor(model, (real, imaginary), (f"-XL * {imaginary}", f"KI + XL * {real}"))
    model.VE0 = ConstService(source)
    model.VX0 = ConstService(rectified("VE0"))
    model.VB0 = ConstService("Piecewise((VBMAX, VX0 > VBMAX), (VX0, VX0 > 0), (1, True))")
    model.signal("VE", source, "VE0")
    model.signal("VX", rectified("VE"), "VX0")
    model.signal("VB", smaller("VX", "VBMAX"))
    error0 = model.loop("VM", "LA_y", [regulator], "vf0 / VB0", gain="KG * VB", offset="0", cap="VGMAX")
    return f"{error0} + {smaller('KG * vf0', 'VGMAX')}"
