"""Plots in one style, as images that a page carries inside itself."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8a939b"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = COLOURS
STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a user's name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "svg.hashsalt": "gridsa",
}


def plot(draw: Callable[[Axes], object], width_in: float = 4.8, height_in: float = 3.0) -> str:
    """What `draw` puts on its axes, as a data URI for an `img` element."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((width_in, height_in), layout="constrained")
        draw(axes := figure.subplots())
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # it writes maths, which is not parsed here
                axis.set_major_formatter(LogFormatter())
                axis.set_minor_formatter(LogFormatter())
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def bars(values: Mapping[str, float], label: str, marked: Sequence[str] = (), decimals: int = 2) -> str:
    """Horizontal bars, from the top down. With any `marked`, the others are grey."""

    def draw(axes: Axes) -> None:
        colours = [BLUE if name in marked or not marked else GREY for name in values]
        axes.bar_label(axes.barh(list(values), list(values.values()), color=colours), fmt=f"%.{decimals}f", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xlabel(label)

    return plot(draw, height_in=max(2.0, 0.8 + 0.3 * len(values)))


def lines(series: Mapping[str, tuple[Sequence[float], Sequence[float]]], x_label: str, y_label: str) -> str:
    """Named curves, each as its x and y values."""

    def draw(axes: Axes) -> None:
        for name, (x, y) in series.items():
            axes.plot(x, y, marker="o" if len(x) < 30 else None, markersize=3.5, label=name)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(axis="y", alpha=0.3)
        if len(series) > 1:
            axes.figure.legend(loc="outside upper right", ncols=2)

    return plot(draw)


def accuracy_curves(curves: Mapping[str, list[dict[str, Any]]], title: str, level: float, level_name: str) -> str:
    """The "accuracy" of each curve's steps against their "labels", beside a level to reach."""

    def draw(axes: Axes) -> None:
        for name, steps in curves.items():
            axes.semilogx([step["labels"] for step in steps], [step["accuracy"] for step in steps], ".-", label=name)
        axes.axhline(level, color=GREY, linestyle="--", label=level_name)
        axes.set(title=title, xlabel="Target labels", ylabel="Accuracy, %")
        axes.legend(loc="lower right")

    return plot(draw)
