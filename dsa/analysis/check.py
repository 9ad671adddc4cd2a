"""Everything that can be known about a grid before a fault is simulated."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.sim.batch.engine import BatchEngine
from dsa.sim.findings import Undisturbed, warnings_of

UNDISTURBED_S = 10.0
UNSTABLE_PER_S = 1e-3  # an integrator's mode is at zero, give or take this
HARMFUL_PER_S = 0.05  # a slower mode hardly grows within a run
LEAST_SWING_HZ = 0.1


@dataclass(frozen=True)
class Findings:
    models: dict[str, int]
    problems: list[str]  # labels from this grid cannot be trusted
    warnings: list[str]  # it runs, but its data should be looked at
    angle_drift_deg: float = np.nan  # over an undisturbed run
    voltage_drift_pu: float = np.nan
    least_damping_percent: float = np.nan
    step_s: float = np.nan


def check_grid(grid: Grid) -> Findings:
    models = dict(sorted(Counter(d.model for d in grid.devices if grid.generators.online[d.generator]).items()))
    warnings = warnings_of(grid)
    try:
        engine = BatchEngine(grid)
        run = Undisturbed(engine, UNDISTURBED_S)
    except InputError as error:
        return Findings(models, [str(error)], warnings)

    problems, modes = run.problems, [] if run.failure else engine.linearisation.least_damped()
    for mode, state in modes:
        if mode.real > UNSTABLE_PER_S:
            growth = f"an unstable mode at {mode.imag / (2 * np.pi):.2f} Hz grows by {mode.real:.3g} per second"
            (problems if mode.real > HARMFUL_PER_S else warnings).append(f"{growth}, most of all in {state}")
    damping = [-100 * mode.real / abs(mode) for mode, _ in modes if mode.imag > 2 * np.pi * LEAST_SWING_HZ]
    drifts = run.angle_drift_deg.max(), run.voltage_drift_pu.max()
    figures = *drifts, min(damping, default=np.nan), engine.stable_steps_s[-1]
    return Findings(models, problems, warnings, *map(float, figures))
