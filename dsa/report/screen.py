"""The screening report."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.screening import RESOLUTION_MS, cleared_after, main_fault
from dsa.grids.events import Case, Contingency
from dsa.grids.powerflow.solve import solve_base
from dsa.report.page import render
from dsa.report.plots import BLUE, RED, plot
from dsa.report.traces import curves, labelled_axes
from dsa.sim.engine import Engine, SimulationSettings, open_engine

WORST_SHOWN = 6
MACHINES_SHOWN = 4


def screen_report(recipe: JudgedRecipe, ranked: pd.DataFrame, longest_s: float) -> str:
    grid, by_name = recipe.study.grids[0], {listed.name: listed for listed in recipe.study.contingencies}
    worst = ranked[ranked.cct_s.notna() | (ranked.status != "stable")].head(WORST_SHOWN)
    draw = partial(draw_limit, open_engine(grid, recipe.settings.engine), recipe.settings)
    images = [(row.name, plot(partial(draw, by_name[row.name], row.cct_s))) for row in worst.itertuples()]
    rows = ranked.astype(object).where(ranked.notna(), None).to_dict("records")
    return render("screen.html", grid=grid, recipe=recipe, rows=rows, curves=images, longest_s=longest_s)


def draw_limit(
    engine: Engine, settings: SimulationSettings, contingency: Contingency, cct_s: float, axes: Axes | None
) -> Axes:
    """The machines that move most, on either side of the critical time. With no such time, in the run as listed."""
    runs = {"as listed" if main_fault(contingency) else "no fault": contingency}
    if not np.isnan(cct_s):
        times_ms = round(1e3 * cct_s), round(1e3 * cct_s) + RESOLUTION_MS
        runs = {f"cleared at {ms} ms": cleared_after(contingency, ms) for ms in times_ms}
    point, traced = solve_base(engine.grid), settings.model_copy(update={"traces": True})
    traces = engine.run([Case(point, one) for one in runs.values()], traced).traces or []
    angles = [curves(trace.set_index("time_s"), "angle") for trace in traces]
    shown, axes = angles[-1].abs().max().nlargest(MACHINES_SHOWN).index, labelled_axes(axes, "angle", contingency.name)
    for label, table, colour in zip(runs, angles, (BLUE, RED), strict=False):
        within = table[shown].where(table[shown].abs() < settings.angle_limit_deg)
        axes.plot(within, color=colour, linewidth=1)[0].set_label(label)
    axes.legend()
    return axes
