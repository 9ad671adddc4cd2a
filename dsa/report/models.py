"""The reports of `dsa transfer` and `dsa adapt`."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from dsa.pmu.disturbance import WINDOW_S
from dsa.report.page import render
from dsa.report.plots import BLUE, GREY, RED, bars, lines, plot
from dsa.workflows.adapt import AdaptResult
from dsa.workflows.example_swings import Swing
from dsa.workflows.result import CurvePoint
from dsa.workflows.transfer import TransferResult


def transfer_report(result: TransferResult) -> str:
    distances = {source["name"]: source["distance"] for source in result.sources if source["distance"] is not None}
    return render(
        "transfer.html",
        result=result.model_dump(),
        curve=_learning_curve(result.curve, "Target labels spent"),
        distances=bars(distances, "DBA dissimilarity from the target", marked=[result.source]),
        swings=[(swing["title"], plot(partial(_draw_swing, swing), height_in=2.7)) for swing in result.swings],
    )


def adapt_report(result: AdaptResult) -> str:
    curve = [CurvePoint(labels=0, **dict(result.old)), *result.curve]
    return render("adapt.html", result=result.model_dump(), curve=_learning_curve(curve, "Labels spent"))


def _learning_curve(curve: Sequence[CurvePoint], x_label: str) -> str:
    labels, keys = [point.labels for point in curve], {"Accuracy": "accuracy", "Unstable recall": "unstable_recall"}
    series = {name: (labels, [getattr(point, key) for point in curve]) for name, key in keys.items()}
    return lines(series, x_label, "% of test cases, and of unstable ones")


def _draw_swing(swing: Swing, axes: Axes) -> None:
    axes.axvspan(0, WINDOW_S, color=GREY, alpha=0.18, linewidth=0)
    for rank, (machine, angles) in enumerate(swing["angle_deg"].items()):
        line = axes.plot(swing["time_s"][: len(angles)], angles, color=BLUE, linewidth=0.7)[0]
        if rank == 0:
            line.set(color=RED, linewidth=1.5, zorder=3, label=f"Generator {machine}")
    axes.set(
        title=f"{swing['title']} ({swing['case']})", xlabel="Seconds from the fault", ylabel="Rotor swing, degrees"
    )
    axes.legend()
