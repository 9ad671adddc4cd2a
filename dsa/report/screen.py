"""The screening report."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dsa.analysis.criteria import Criteria
from dsa.analysis.screening import RESOLUTION_MS, cleared_after
from dsa.data.simulate import Recipe
from dsa.grids.events import Case, Contingency
from dsa.grids.grid import Grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.report.page import render
from dsa.report.plots import BLUE, RED, plot
from dsa.sim.engine import SimulationSettings, open_engine

WORST_SHOWN = 6
MACHINES_SHOWN = 4


def screen_report(
    grid: Grid,
    contingencies: Sequence[Contingency],
    ranked: pd.DataFrame,
    criteria: Criteria,
    settings: SimulationSettings,
    longest_s: float,
) -> str:
    by_name = {contingency.name: contingency for contingency in contingencies}
    worst = ranked[ranked.cct_s.notna() | (ranked.status != "stable")].head(WORST_SHOWN)
    point, curves = solve_base(grid), []
    engine, traced = open_engine(grid, settings.engine), settings.model_copy(update={"traces": True})
    for name, cct_s in zip(worst.name, worst.cct_s, strict=True):
        times_ms = [0] if np.isnan(cct_s) else [round(1e3 * cct_s), round(1e3 * cct_s) + RESOLUTION_MS]
        results = engine.run([Case(point, cleared_after(by_name[name], ms)) for ms in times_ms], traced)
        labels = ["no fault"] if np.isnan(cct_s) else [f"cleared at {ms} ms" for ms in times_ms]
        traces = dict(zip(labels, results.traces or [], strict=True))
        curves.append((name, plot(partial(_swings, name, traces, settings.angle_limit_deg))))
    rows = ranked.astype(object).where(ranked.notna(), None).to_dict("records")
    facts = Recipe(Study([grid], contingencies=contingencies), 0, settings).facts
    study = {"grid": grid, "criteria": criteria, "settings": settings, "longest_s": longest_s, "facts": facts}
    return render("screen.html", rows=rows, curves=curves, **study)


def _swings(title: str, traces: Mapping[str, pd.DataFrame], limit_deg: float, axes: Axes) -> None:
    """The machines that move most in the last run, in every run."""
    angles = {label: trace.set_index("time_s").filter(like="angle_deg:") for label, trace in traces.items()}
    relative = {label: table.sub(table.median(axis=1), axis=0) for label, table in angles.items()}
    shown = list(relative.values())[-1].abs().max().nlargest(MACHINES_SHOWN).index
    for (label, table), colour in zip(relative.items(), (BLUE, RED), strict=False):
        axes.plot(table[shown].where(table[shown].abs() < limit_deg), color=colour, linewidth=1)[0].set_label(label)
    axes.set(title=title, xlabel="Time (s)", ylabel="Rotor angle from the median (°)")
    axes.legend()
