"""What is known against a grid before any fault is simulated. Every dataset, model and report repeats it."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd

from dsa.errors import InputError
from dsa.grids.events import Case, Contingency
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.stored import compare_with_stored
from dsa.sim.batch.initial import Family, Initial, Points, Running, families, impossible_parameters, moved_thresholds
from dsa.sim.engine import Engine, SimulationSettings, open_engine
from dsa.sim.events import ROOM_S

FLAT_DEG, FLAT_PU = 0.05, 5e-4
OVERLOAD = 1.25  # of a unit's rating. Far beyond it, the rating is wrong, and with it the inertia and every reactance
LEAST_M_S = 4.0  # twice the inertia constant, on a machine's output


def warnings_of(grid: Grid) -> list[str]:
    """The grid runs, but its data should be looked at."""
    point, units = solve_base(grid), families(grid)
    return [
        *grid.warnings,
        *(compare_with_stored(grid, point).findings if grid.sources else ()),
        *_overloaded_units(grid, point),
        *_widened_limits(units, point),
        *moved_thresholds(units, point),
        *_unconverted_loads(grid),
        *(f"impossible data in {line}" for line in impossible_parameters(units, point)),
    ]


class Undisturbed:
    """A run with no event, and how far each angle and voltage moves in it."""

    def __init__(self, engine: Engine, duration_s: float) -> None:
        settings = SimulationSettings(duration_s=duration_s, window_s=0, precision="double", traces=True)
        results = engine.run([Case(solve_base(engine.grid), Contingency("undisturbed", ()))], settings)
        trace = (results.traces or [])[0]
        moved = trace - trace.iloc[0] if len(trace) else trace
        angles = moved.filter(like="angle_deg:")
        self.angle_drift_deg: pd.Series = angles.sub(angles.median(axis=1), axis=0).abs().max()
        self.voltage_drift_pu: pd.Series = moved.filter(like="v_pu:").abs().max()
        self.failure = str(results.reason[0])
        self.problems = [f"the undisturbed run failed: {self.failure}"] if self.failure else []
        for drift, tolerance in ((self.angle_drift_deg, FLAT_DEG), (self.voltage_drift_pu, FLAT_PU)):
            if drift.max() > tolerance:
                self.problems.append(f"undisturbed, {drift.idxmax()} moves by {drift.max():.3g} in {duration_s:g} s")


@lru_cache(maxsize=16)
def quick_findings(grid: Grid, engine: str) -> tuple[str, ...]:
    """The grid's warnings. One that does not start at rest is refused."""
    opened, warnings = open_engine(grid, engine), warnings_of(grid)
    if problems := Undisturbed(opened, ROOM_S).problems:
        raise InputError(f"{grid.name} does not start at rest: {'; '.join(problems)}")
    if opened.is_poorly_damped:
        rate = opened.base_decay_per_s
        fate = f"grow by {-rate:.3f}" if rate < 0 else f"decay by only {rate:.3f}"
        warnings.insert(0, f"after a small disturbance, swings {fate} per second, so only a long run can settle")
    return tuple(warnings)


def _unconverted_loads(grid: Grid) -> Iterator[str]:
    if grid.load_parts:
        mw = grid.base_mva * sum(sum(parts).real for parts in grid.load_parts.values())
        where = f"{len(grid.load_parts):,} buses ({mw:,.0f} MW)"
        yield f"the file gives load as current or admittance at {where}, and the load model leaves that as it is"


def _overloaded_units(grid: Grid, point: OperatingPoint) -> Iterator[str]:
    output_mva, rating_mva = abs(point.generation) * grid.base_mva, grid.generators.rating_mva
    loading = output_mva / rating_mva
    for device in grid.devices:
        # A classical machine has no limits, and its data are often on the system base. Its inertia shows that.
        plausible = device.model == "GENCLS" and device.parameters.get("M", 0) > LEAST_M_S * loading[device.generator]
        if plausible or device.model in ("INFBUS", "FIXED"):
            loading[device.generator] = 0
    for unit in np.flatnonzero(loading > OVERLOAD):
        name = grid.generator_names[unit]
        yield f"unit {name} gives {output_mva[unit]:.4g} MVA, far beyond its rating of {rating_mva[unit]:.4g} MVA"


def _widened_limits(units: list[Family], point: OperatingPoint) -> Iterator[str]:
    for family in units:
        initial = Initial(family, Points.of([point]))
        running = Running(initial)
        for name in dict.fromkeys(limit.name for limit in family.unit.limits):
            given, used = (np.broadcast_to(s.evaluate(name), initial.online.shape)[0] for s in (initial, running))
            for k in np.flatnonzero(abs(used - given) > 1e-6):
                limit = name.replace("_", " ", 1)
                yield f"{family.name(k)} starts beyond its limit {limit}, widened from {given[k]:.4g} to {used[k]:.4g}"
