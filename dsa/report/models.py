"""The reports of `dsa transfer` and `dsa adapt`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from dsa.learn.core.networks import AT_RISK
from dsa.learn.metrics import LookScore
from dsa.pmu.window import seconds_in
from dsa.report import cover, figures
from dsa.report.page import render
from dsa.report.plots import BLUE, GREY, RED, bars, lines, plot
from dsa.workflows.adapt import AdaptResult
from dsa.workflows.result import CurvePoint, ModelResult
from dsa.workflows.transfer.example_swings import Swing
from dsa.workflows.transfer.job import TransferResult

# The swings are chosen by the best guess, so their stored titles must not pass for verdicts.
SWING_TITLES = {
    "Stable, and called stable": "Stable, and guessed right",
    "Unstable, and called unstable": "Unstable, and guessed right",
    "Missed": "Unstable, and guessed wrong",
    "False alarm": "Stable, and guessed wrong",
}


def transfer_report(result: TransferResult) -> str:
    distances = {source["name"]: source["distance"] for source in result.sources if source["distance"] is not None}
    seen_s = seconds_in(result.model.looks[-1])
    return render(
        "transfer.html",
        **_shared(result),
        curve=_learning_curve(result.curve, "Labels of our engine" if result.labeller else "Target labels spent"),
        dear_runs=result.labeller and figures.dear_runs(result.labeller),
        distances=bars(distances, "DBA dissimilarity from the target", marked=[result.source]),
        swings=[
            (
                f"{SWING_TITLES.get(swing['title'], swing['title'])}: {swing['case']}",
                plot(partial(_draw_swing, swing, seen_s), height_in=2.7),
            )
            for swing in result.swings
        ],
    )


def adapt_report(result: AdaptResult) -> str:
    curve = [CurvePoint(labels=0, **dict(result.old)), *result.curve]
    return render(
        "adapt.html",
        **_shared(result),
        curve=_learning_curve(curve, "Labels spent"),
        old_given=figures.verdicts_given(result.old),
    )


def _shared(result: ModelResult) -> dict[str, Any]:
    """What `model.html` shows."""
    model = result.model
    card = model.card
    bounded = card.calibration if figures.says_stable(card) else None
    return {
        "result": result.model_dump(),
        "little_use": figures.little_use(result, card),
        "purpose": cover.purpose(model),
        "does": cover.what_it_does(model),
        "given": figures.verdicts_given(result),
        "called_stable": figures.called_stable(result),
        "calibration": bounded,
        "unshown": figures.unshown_kinds(bounded) if bounded else [],
        "past_the_bound": figures.past_the_bound(result, card),
        "unseen": figures.unseen(result),
        "limits": cover.limits(card),
        "looks": plot(partial(_draw_looks, result.looks)) if len(result.looks) > 1 else None,
        "kind_headings": figures.KIND_HEADINGS,
        "kind_rows": figures.kind_rows(result),
        "plants_named": AT_RISK,
    }


def _draw_looks(looks: Sequence[LookScore], axes: Axes) -> None:
    times_s = [look.time_s for look in looks]
    for name in ("accuracy", "uncertain"):
        axes.plot(times_s, [getattr(look, name) for look in looks], ".-", label=name.capitalize(), clip_on=False)
    axes.set(xlabel="Seconds from the event", ylabel="% of test cases", xlim=(0, None), ylim=(0, 100))
    axes.grid(axis="y", alpha=0.3)
    axes.figure.legend(loc="outside upper right", ncols=2)


def _learning_curve(curve: Sequence[CurvePoint], x_label: str) -> str:
    labels, keys = [point.labels for point in curve], {"Accuracy": "accuracy", "Unstable recall": "unstable_recall"}
    series = {name: (labels, [getattr(point, key) for point in curve]) for name, key in keys.items()}
    return lines(series, x_label, "% of test cases, and of unstable ones")


def _draw_swing(swing: Swing, seen_s: float, axes: Axes) -> None:
    axes.axvspan(0, seen_s, color=GREY, alpha=0.18, linewidth=0)
    for rank, (machine, angles) in enumerate(swing["angle_deg"].items()):
        line = axes.plot(swing["time_s"][: len(angles)], angles, color=BLUE, linewidth=0.7)[0]
        if rank == 0:
            line.set(color=RED, linewidth=1.5, zorder=3, label=f"Generator {machine}")
    axes.set(xlabel="Seconds from the event", ylabel="Rotor swing, degrees")
    axes.legend()
