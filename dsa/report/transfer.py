"""The report of `dsa transfer`."""

from functools import partial

from matplotlib.axes import Axes

from dsa.learn.metrics import Figures
from dsa.pmu.disturbance import WINDOW_S
from dsa.report.page import render
from dsa.report.plots import BLUE, GREY, RED, bars, lines, plot


def transfer_report(result: Figures) -> str:
    """From the content of `result.json`."""
    curve = result["curve"]
    labels = [point["labels"] for point in curve]
    curves = {"Accuracy": "accuracy", "Unstable recall": "unstable_recall"}
    series = {name: (labels, [point[key] for point in curve]) for name, key in curves.items()}
    distances = {source["name"]: source["distance"] for source in result["sources"] if source["distance"] is not None}
    return render(
        "transfer.html",
        result=result,
        curve=lines(series, "Target labels spent", "% of test cases, and of unstable ones"),
        distances=bars(distances, "DBA dissimilarity from the target", marked=[result["source"]]),
        swings=[(swing["title"], plot(partial(_draw_swing, swing), height_in=2.7)) for swing in result["swings"]],
    )


def _draw_swing(swing: Figures, axes: Axes) -> None:
    axes.axvspan(0, WINDOW_S, color=GREY, alpha=0.18, linewidth=0)
    for rank, (machine, angles) in enumerate(swing["angle_deg"].items()):
        line = axes.plot(swing["time_s"][: len(angles)], angles, color=BLUE, linewidth=0.7)[0]
        if rank == 0:
            line.set(color=RED, linewidth=1.5, zorder=3, label=f"Generator {machine}")
    axes.set(
        title=f"{swing['title']} ({swing['case']})", xlabel="Seconds from the fault", ylabel="Rotor swing, degrees"
    )
    axes.legend()
