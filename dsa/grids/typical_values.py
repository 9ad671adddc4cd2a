"""Typical model parameters, on the unit's own rating."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from dsa.settings import Settings

Range = tuple[float, float]
Models = dict[str, dict[str, float]]

CONVERTER_FUELS = ("wind", "solar", "ess")
LARGE_MW = 200
# Room above a unit's greatest output, so that it never starts on its governor's limit.
VALVE_MARGIN = 0.02
# What all converter plants have alike.
REGCA1 = {
    **{"Tg": 0.02, "Tfltr": 0.02, "Rrpwr": 10.0, "Iqrmax": 99.0, "Iqrmin": -99.0},
    **{"Lvplsw": 0.0, "Lvpnt0": 0.4, "Lvpnt1": 0.8, "Volim": 1.2, "Iolim": -1.3, "Khv": 0.7},
}
REECB1 = {
    **{"PFFLAG": 0.0, "VFLAG": 0.0, "PQFLAG": 0.0, "Vdip": 0.85, "Vup": 1.2, "Vref0": 0.0, "dbd1": -0.05, "dbd2": 0.05},
    **{"Iqh1": 1.05, "Iql1": -1.05, "QMax": 0.8, "QMin": -0.8},
    **{"Trv": 0.03, "Tpord": 0.05, "dPmax": 99.0, "dPmin": -99.0},
}


class Variation(Settings):
    """Factors on every unit's typical values."""

    inertia: float = Field(default=1.0, gt=0)
    reactance: float = Field(default=1.0, gt=0)
    exciter_gain: float = Field(default=1.0, gt=0)
    droop: float = Field(default=1.0, gt=0)
    converter_share: float = Field(default=0.0, ge=0, le=1)  # of the machines' output, at most, moved to converters


class Kind(NamedTuple):
    inertia_s: Range
    xd: Range
    xq_per_xd: Range
    xd1: Range
    td10_s: Range
    turbine_lag_s: Range
    prompt_share: float  # of a change in power, which does not wait for that lag


COAL = Kind((3.0, 4.5), (1.7, 2.1), (0.93, 0.98), (0.25, 0.34), (5.0, 8.0), (6.0, 9.0), 0.3)
NUCLEAR = Kind((4.0, 5.5), (1.6, 1.9), (0.93, 0.98), (0.30, 0.40), (6.0, 9.0), (6.0, 9.0), 0.3)
LARGE_GAS = Kind((4.0, 6.5), (1.7, 2.1), (0.92, 0.97), (0.22, 0.30), (6.0, 9.0), (3.0, 6.0), 0.5)
SMALL_GAS = Kind((3.0, 6.0), (1.6, 2.1), (0.92, 0.97), (0.21, 0.30), (5.0, 8.0), (2.0, 4.0), 0.5)
HYDRO = Kind((2.8, 4.2), (0.9, 1.3), (0.60, 0.70), (0.27, 0.36), (5.0, 9.0), (15.0, 25.0), 0.15)
CONDENSER = Kind((1.2, 2.0), (1.5, 2.0), (0.60, 0.70), (0.28, 0.38), (6.0, 9.0), (1.0, 1.0), 0.0)


def machine_kind(fuel: str, capacity_mw: float) -> Kind:
    """Where the fuel is unknown, large units are taken to burn coal and small ones gas."""
    if capacity_mw <= 0:
        return CONDENSER
    large = {"ng": LARGE_GAS}.get(fuel, COAL)
    return {"coal": COAL, "nuclear": NUCLEAR, "hydro": HYDRO}.get(fuel, large if capacity_mw > LARGE_MW else SMALL_GAS)


def machine_models(rng: np.random.Generator, kind: Kind, p_min: float, p_max: float, variation: Variation) -> Models:
    """GENROU, SEXS and, if it has a turbine, TGOV1."""
    draw = rng.uniform
    xd, xd1 = variation.reactance * draw(*kind.xd), variation.reactance * draw(*kind.xd1)
    xq, xd2 = xd * draw(*kind.xq_per_xd), xd1 * draw(0.72, 0.82)
    saturation = draw(0.05, 0.13)
    machine = {
        "M": 2 * variation.inertia * draw(*kind.inertia_s),
        "D": draw(1.5, 2.5),  # stands in for the stabilisers and frequency-dependent loads that damp a real grid
        "xd": xd,
        "xq": xq,
        "xd1": xd1,
        "xq1": min(xd1 * draw(1.5, 1.9), 0.9 * xq),
        "xd2": xd2,
        "xq2": xd2,
        "xl": xd2 * draw(0.65, 0.8),
        "Td10": draw(*kind.td10_s),
        "Tq10": draw(0.5, 1.2),
        "Td20": draw(0.035, 0.05),
        "Tq20": draw(0.05, 0.08),
        "S10": saturation,
        "S12": saturation * draw(3.0, 4.5),
    }
    gain, ceiling = variation.exciter_gain * draw(80, 160), draw(5.0, 6.5)
    exciter = {"TATB": 0.1, "TB": 10.0, "K": gain, "TE": draw(0.05, 0.1), "EMIN": -0.8 * ceiling, "EMAX": ceiling}
    if kind is CONDENSER:
        return {"GENROU": machine, "SEXS": exciter}
    lag_s = draw(*kind.turbine_lag_s)
    governor = {
        "R": variation.droop * draw(0.04, 0.06) / max(p_max, 0.01),
        "T1": draw(0.3, 0.5),
        "VMAX": p_max + VALVE_MARGIN,
        "VMIN": min(p_min, 0) - VALVE_MARGIN,
        "T2": kind.prompt_share * lag_s,
        "T3": lag_s,
        "Dt": 0.0,
    }
    return {"GENROU": machine, "SEXS": exciter, "TGOV1": governor}


def converter_models(rng: np.random.Generator, p_min: float, p_max: float) -> Models:
    """A plant that holds its power and terminal voltage, and rides through a dip with reactive current first.

    Plants that hold their reactive power instead let the voltage of a weak, windy area oscillate.
    """
    converter = REGCA1 | {"Rrpwr": rng.uniform(5, 10)}
    control = REECB1 | {
        **{"QFLAG": 1, "Imax": rng.uniform(1.25, 1.35), "Kqv": rng.uniform(1.5, 2.5)},
        **{"VMAX": 1.2, "VMIN": 0.8, "Kvp": rng.uniform(1.0, 2.0), "Kvi": rng.uniform(2.0, 5.0)},
        **{"PMAX": p_max + VALVE_MARGIN, "PMIN": min(p_min, 0)},
    }
    return {"REGCA1": converter, "REECB1": control}
