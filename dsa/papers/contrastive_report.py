"""The report of `dsa reproduce contrastive`."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from dsa.papers import Figures
from dsa.report.page import render
from dsa.report.plots import BLUE, RED, accuracy_curves, bars, lines, plot

METRICS = ("Acc", "TTP", "TTN", "F1")
# The published figures, in the order of METRICS.
PUBLISHED = {
    "subsets": {
        "I": (94.33, 90.91, 95.10, 92.71),
        "II": (97.90, 98.43, 95.88, 97.08),
        "III": (97.80, 97.31, 96.69, 97.00),
        "IV": (96.87, 96.83, 94.60, 95.65),
    },
    "models": {
        "MLP": (97.00, 97.17, 94.64, 95.82),
        "LSTM": (96.50, 97.43, 93.11, 95.04),
        "CNN": (97.90, 98.43, 95.88, 97.08),
        "RF": (95.47, 95.46, 95.48, 95.47),
    },
    "ratios": {
        "Cross-entropy": {
            "5": (99.17, 99.51, 97.43, 98.44),
            "10": (99.07, 99.50, 94.26, 96.70),
            "20": (99.70, 99.84, 96.69, 98.21),
            "30": (99.50, 99.74, 91.38, 95.15),
            "40": (99.20, 99.59, 80.95, 88.03),
        },
        "Contrastive": {
            "5": (99.77, 99.86, 99.28, 99.57),
            "10": (99.87, 99.93, 99.18, 99.55),
            "20": (99.87, 99.93, 98.53, 99.22),
            "30": (99.83, 99.91, 97.13, 98.48),
            "40": (99.83, 99.92, 96.03, 97.89),
        },
        "GAN oversampling": {
            "5": (98.94, 98.93, 98.95, 98.94),
            "10": (98.75, 98.77, 98.77, 98.75),
            "20": (99.09, 99.09, 99.09, 99.09),
            "30": (98.90, 98.93, 98.89, 98.90),
            "40": (99.28, 99.29, 99.28, 99.28),
        },
    },
    # Accuracy on the learning and the test points.
    "domains": {"source": (97.49, 97.47), "target-1": (83.38, 83.22), "target-2": (81.53, 79.35)},
    "shift": {
        "target-1": {"Cross-entropy": (73.91, 67.62, 72.01, 68.56), "Contrastive": (83.22, 77.05, 75.94, 76.46)},
        "target-2": {"Cross-entropy": (74.07, 73.97, 75.20, 73.72), "Contrastive": (79.35, 78.86, 77.81, 78.21)},
    },
}


def paper_metrics(figures: Figures, ratio: float | None = None) -> list[float]:
    """Accuracy, and the two classes' mean precision, recall and F1, reweighted to `ratio` stable to one unstable."""
    unstable = 1 / (1 + ratio) if ratio else figures["unstable_share"] / 100
    share = np.array([1 - unstable, unstable])
    recall = np.array([figures["stable_recall"] or 0, figures["unstable_recall"] or 0]) / 100
    right = share * recall
    called = np.maximum(right + (share - right)[::-1], 1e-12)
    return [
        100 * float(x)
        for x in (right.sum(), (right / called).mean(), recall.mean(), (2 * right / (share + called)).mean())
    ]


def confusion(figures: Figures) -> dict[str, int]:
    """The counts behind a score's shares."""
    missed, alarmed, unstable = (
        round(figures[k] * figures["cases"] / 100) for k in ("missed", "false_alarms", "unstable_share")
    )
    return {
        "unstable_missed": missed,
        "unstable_caught": unstable - missed,
        "stable_alarmed": alarmed,
        "stable_passed": figures["cases"] - unstable - alarmed,
    }


def contrastive_report(result: Figures) -> str:
    """From the content of `result.json`."""
    plots = {
        "weights": _weights(result["weights"]),
        "losses": [_losses(result["loss_curves"], use) for use in ("learning", "test")],
        "recalls": [_recalls(result["ratios"], kind) for kind in ("stable", "unstable")],
        "missed": [_missed(ratio, by_method) for ratio, by_method in result["ratios"].items()],
        "embeddings": [plot(partial(_draw_embedding, *item)) for item in result["embeddings"].items()],
        "active": [
            accuracy_curves(runs["curves"], f"{target}, {method} method", runs["full"]["accuracy"], "trained afresh")
            for target, by_method in result["active"].items()
            for method, runs in by_method.items()
        ],
    }
    return render(
        "contrastive.html", result=result, plots=plots, published=PUBLISHED, metrics=paper_metrics, confusion=confusion
    )


def _weights(by_weight: Figures) -> str:
    x, metrics = list(map(float, by_weight)), np.transpose([paper_metrics(each, 10) for each in by_weight.values()])
    return lines({name: (x, y) for name, y in zip(METRICS, metrics.tolist(), strict=True)}, "λ", "%")


def _losses(by_loss: Figures, use: str) -> str:
    series = {name: (range(1, len(curves[use]) + 1), curves[use]) for name, curves in by_loss.items()}
    return lines(series, "Epoch", f"Cross-entropy, {use}")


def _recalls(by_ratio: Figures, kind: str) -> str:
    x, rows = list(map(float, by_ratio)), list(by_ratio.values())
    series = {method: (x, [row[method][f"{kind}_recall"] for row in rows]) for method in rows[0]}
    return lines(series, "Stable to one unstable", f"Recall of {kind} points, %")


def _missed(ratio: str, by_method: Figures) -> str:
    missed = {method: confusion(figures)["unstable_missed"] for method, figures in by_method.items()}
    return bars(missed, f"Unstable points missed at {ratio}:1", decimals=0)


def _draw_embedding(title: str, embedding: Figures, axes: Axes) -> None:
    xy, unstable = np.array(embedding["xy"]), np.array(embedding["unstable"])
    for label, rows, colour in (("Stable", ~unstable, BLUE), ("Unstable", unstable, RED)):
        axes.scatter(xy[rows, 0], xy[rows, 1], s=5, color=colour, label=label, linewidths=0)
    axes.set(title=title, xticks=[], yticks=[])
    axes.legend()
