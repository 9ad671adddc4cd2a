"""Whether a solved power flow reproduces the voltages that the case's file stores."""

from dataclasses import dataclass

import numpy as np

from dsa.arrays import Complexes
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import admittance_matrix

TOLERANCE_PU = 0.002
TOLERANCE_DEG = 0.2


def stored_mismatch(grid: Grid) -> Complexes:
    """Per bus, the power that the stored voltages draw beyond what the stored generation supplies."""
    buses, generators = grid.buses, grid.generators
    mismatch = buses.voltage * (admittance_matrix(grid) @ buses.voltage).conj() + buses.load
    np.subtract.at(mismatch, generators.bus, generators.power * generators.online)
    return mismatch


@dataclass(frozen=True)
class StoredComparison:
    """How far a solution lies from the file's voltages."""

    was_solved: bool  # whether the file stores a solution at all, rather than a flat start
    voltage_error_pu: float
    angle_error_deg: float
    findings: tuple[str, ...]  # where and why it does not reproduce; empty if it does


def compare_with_stored(grid: Grid, point: OperatingPoint) -> StoredComparison:
    stored, numbered = grid.buses.voltage, grid.buses.number >= 0  # inner buses are often saved with stale voltages
    voltage_error = abs(abs(point.voltage) - abs(stored)) * numbered
    angle_error = abs(np.angle(point.voltage / stored, deg=True)) * numbered
    was_solved = bool(np.ptp(np.angle(stored[numbered])) > 0)
    findings = []
    if was_solved and (off := (voltage_error > TOLERANCE_PU) | (angle_error > TOLERANCE_DEG)).any():
        findings.append(
            f"The power flow does not reproduce the file's voltages at {off.sum()} of {numbered.sum()} buses: "
            f"by up to {voltage_error.max():.4f} pu ({_place(grid, voltage_error.argmax())}) "
            f"and {angle_error.max():.2f}° ({_place(grid, angle_error.argmax())})."
        )
        findings += explain_stored(grid)
    return StoredComparison(was_solved, float(voltage_error.max()), float(angle_error.max()), tuple(findings))


def explain_stored(grid: Grid) -> list[str]:
    """Where the file disagrees with itself. This needs no solution, so it also serves a power flow that diverges."""
    mismatch, findings = stored_mismatch(grid), []
    # Voltages are saved to five decimals, and that rounding alone draws power through a short branch.
    rounding = 2e-5 * abs(admittance_matrix(grid).diagonal())
    unbalanced = [bus for bus in np.argsort(-abs(mismatch)) if abs(mismatch[bus]) > 0.01 + rounding[bus]]
    if unbalanced:
        mva = mismatch * grid.base_mva
        worst = [
            f"{_place(grid, bus)} ({-mva[bus].real:+.1f} MW, {-mva[bus].imag:+.1f} Mvar)" for bus in unbalanced[:5]
        ]
        findings.append(
            f"The stored voltages leave {len(unbalanced)} bus(es) unbalanced, most of all {', '.join(worst)}. "
            "Was the case changed there and not solved again?"
        )
    units = grid.generators
    shortfall = units.v_set - abs(grid.buses.voltage[units.regulated_bus])
    q, is_swing = units.power.imag, grid.buses.is_swing[units.bus]
    can_act = np.where(shortfall > 0, q < units.q_max - 1e-3, q > units.q_min + 1e-3) | is_swing
    beyond = ((q > units.q_max + 0.01) | (q < units.q_min - 0.01)) & ~is_swing
    for chosen, cause in (
        (can_act & (abs(shortfall) > TOLERANCE_PU), "a voltage set point other than the stored voltage"),
        (beyond, "a stored reactive power beyond their limits"),
    ):
        if names := [grid.generator_names[unit] for unit in np.flatnonzero(chosen & units.online)]:
            findings.append(f"{len(names)} unit(s) have {cause}: {', '.join(names[:8])}{' ...' * (len(names) > 8)}.")
    return findings


def _place(grid: Grid, bus: int | np.intp) -> str:
    number = grid.buses.number[bus]
    return f"bus {number}" if number >= 0 else f"the inside of transformer {grid.buses.name[bus]}"
