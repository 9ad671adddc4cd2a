"""Plots of a run's traces."""

import pandas as pd
from matplotlib.axes import Axes

from dsa.errors import InputError

# The start of its columns' names, and the label of its axis.
QUANTITIES = {
    "angle": ("angle_deg:", "Rotor angle from the median (°)"),
    "speed": ("speed_pu:", "Rotor speed (pu)"),
    "voltage": ("v_pu:", "Bus voltage (pu)"),
}
CURVES = 8


def curves(trace: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Of a trace indexed by time, a column per machine or bus."""
    if quantity not in QUANTITIES:
        raise InputError(f"the quantity is {', '.join(QUANTITIES)}, and not {quantity!r}")
    table = trace.filter(like=QUANTITIES[quantity][0]).rename(columns=lambda name: name.partition(":")[2])
    return table.sub(table.median(axis=1), axis=0) if quantity == "angle" else table


def draw_trace(trace: pd.DataFrame, quantity: str, title: str, row: pd.Series, axes: Axes | None = None) -> Axes:
    """The curves that the case's `row` names, and then those that move most."""
    table = curves(trace, quantity)
    if quantity == "angle" and row.status == "stable":  # a machine that is cut off turns away without end
        table = table.loc[:, table.abs().max() <= row.max_angle_deg + 1]
    named = {"voltage": [row.lowest_voltage_bus, row.highest_voltage_bus], "speed": [row.frequency_machine]}
    widest = (table.max() - table.min()).nlargest(CURVES).index
    shown = [name for name in dict.fromkeys([*named.get(quantity, []), *widest]) if name in table][:CURVES]
    axes = labelled_axes(axes, quantity, title)
    axes.plot(table[shown], linewidth=1, label=list(shown))
    axes.legend(title="Bus" if quantity == "voltage" else "Machine", fontsize="small", ncols=2)
    return axes


def labelled_axes(axes: Axes | None, quantity: str, title: str) -> Axes:
    """Those given, or else a new figure's."""
    if axes is None:
        from matplotlib import pyplot  # a report needs no window

        axes = pyplot.subplots(layout="constrained")[1]
    axes.set(xlabel="Time (s)", ylabel=QUANTITIES[quantity][1])
    axes.set_title(title, parse_math=False, wrap=True)
    return axes
