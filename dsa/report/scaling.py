"""The report of `dsa scaling-study`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from dsa.report.page import render
from dsa.report.plots import BLUE, ORANGE, accuracy_curves, plot
from dsa.workflows.routes import ACTIVE, SCRATCH, TRANSFER


def scaling_report(result: Mapping[str, Any]) -> str:
    """From the content of `result.json`."""
    curves = {
        name: [step | {"labels": step.get("learnt_from", step["labels"])} for step in steps]
        for name, steps in result["measured"]["curves"].items()
    }
    return render(
        "scaling.html",
        result=result,
        advice=advice(result),
        measured=plot(partial(_draw_measured, result["measured"]["throughput"])),
        projected=plot(partial(_draw_projected, result["projected"])),
        curves=accuracy_curves(curves, "Measured", result["accuracy"], "The goal"),
    )


def advice(result: Mapping[str, Any]) -> list[str]:
    """A sentence or two per engine on the cheapest route."""
    lines = []
    for engine, costs in result["costs"].items():
        cheapest, goal = costs["cheapest"], f"{result['accuracy']:g}%"
        if cheapest is None:
            lines.append(f"On the {engine} engine, no route reached {goal} with the labels allowed.")
            continue
        route = costs["routes"][cheapest]
        line = f"On the {engine} engine, the cheapest route to {goal} is {cheapest.lower()}, "
        line += f"with {route['labels']:,} labels and {route['core_hours']:.2g} core-hours."
        if cheapest in (SCRATCH, TRANSFER) and costs["routes"].get(ACTIVE, {}).get("windows"):
            line += " Labelling every case drawn is cheaper than choosing among them."
        if costs["cheapest_with_bank"] == SCRATCH != cheapest:
            line += " With no source bank yet, labelling everything and training from scratch is cheaper."
        lines.append(line)
    for key, lead in (("model", "For the model alone"), ("proven", "With its test and calibration")):
        if starts := result.get("cheapest_by_price", {}).get(key):
            later = [f"{start['route'].lower()} once a run takes {start['from_s']:.2g} s" for start in starts[1:]]
            routes = ", then ".join([starts[0]["route"].lower(), *later])
            lines.append(f"{lead}, on any other simulator, the cheapest route is {routes}.")
    return lines


def _draw_measured(rows: list[dict[str, Any]], axes: Axes) -> None:
    for grid in dict.fromkeys(row["grid"] for row in rows):
        points = [(row["workers"], row["cases_per_s"]) for row in rows if row["grid"] == grid]
        axes.loglog(*zip(*points, strict=True), marker="o", label=grid)
    counts = sorted({row["workers"] for row in rows})
    axes.set_xticks([], minor=True)
    axes.set_xticks(counts, map(str, counts))
    axes.set(title="Measured", xlabel="Workers", ylabel="Cases a second")
    axes.legend()


def _draw_projected(rows: list[dict[str, Any]], axes: Axes) -> None:
    bars = [("cases_per_s", "This storage", BLUE, -0.2), ("cases_per_s_given_storage", "Enough storage", ORANGE, 0.2)]
    for key, label, colour, shift in bars:
        places, rates = [place + shift for place in range(len(rows))], [row[key] for row in rows]
        drawn = axes.bar(places, rates, 0.38, fill=False, edgecolor=colour, hatch="//", label=label)
        axes.bar_label(drawn, fmt="{:,.0f}")
    axes.set_xticks(range(len(rows)), [f"{row['cores']:,} cores" for row in rows])
    axes.margins(y=0.3)
    axes.set(title="Projected, not measured", ylabel="Cases a second")
    axes.legend(ncols=2, loc="upper left")
