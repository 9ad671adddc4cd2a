"""The report of `dsa reproduce contrastive`."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from dsa.papers import Figures
from dsa.report.page import render
from dsa.report.plots import BLUE, GREY, RED, bars, lines, plot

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


def counts(figures: Figures) -> Figures:
    """What the confusion table takes."""
    missed, alarmed, unstable = (
        round(figures[k] * figures["cases"] / 100) for k in ("missed", "false_alarms", "unstable_share")
    )
    passed = figures["cases"] - unstable - alarmed
    cells = {
        "unstable_missed": missed,
        "unstable_caught": unstable - missed,
        "stable_alarmed": alarmed,
        "stable_passed": passed,
    }
    return {"confusion": cells}


def contrastive_report(result: Figures) -> str:
    """From the content of `result.json`."""
    weights, ratios = result["weights"], result["ratios"]
    by_weight = np.transpose([paper_metrics(figures, 10) for figures in weights.values()]).tolist()
    methods, x = list(next(iter(ratios.values()))), [float(ratio) for ratio in ratios]
    epochs = {name: list(range(1, len(curves["test"]) + 1)) for name, curves in result["loss_curves"].items()}
    plots = {
        "weights": lines(
            {name: ([float(w) for w in weights], y) for name, y in zip(METRICS, by_weight, strict=True)}, "λ", "%"
        ),
        "losses": [
            lines(
                {name: (epochs[name], c[use]) for name, c in result["loss_curves"].items()},
                "Epoch",
                f"Cross-entropy, {use}",
            )
            for use in ("learning", "test")
        ],
        "recalls": [
            lines(
                {m: (x, [row[m][f"{kind}_recall"] for row in ratios.values()]) for m in methods},
                "Stable to one unstable",
                f"Recall of {kind} points, %",
            )
            for kind in ("stable", "unstable")
        ],
        "missed": [
            bars(
                {m: counts(row[m])["confusion"]["unstable_missed"] for m in methods},
                f"Unstable points missed at {ratio}:1",
                decimals=0,
            )
            for ratio, row in ratios.items()
        ],
        "embeddings": [plot(partial(_draw_embedding, *item)) for item in result["embeddings"].items()],
        "active": [
            plot(partial(_draw_active, f"{target}, {method} method", runs))
            for target, by_method in result["active"].items()
            for method, runs in by_method.items()
        ],
    }
    return render(
        "contrastive.html", result=result, plots=plots, published=PUBLISHED, metrics=paper_metrics, counts=counts
    )


def _draw_embedding(title: str, embedding: Figures, axes: Axes) -> None:
    xy, unstable = np.array(embedding["xy"]), np.array(embedding["unstable"])
    for label, rows, colour in (("Stable", ~unstable, BLUE), ("Unstable", unstable, RED)):
        axes.scatter(xy[rows, 0], xy[rows, 1], s=5, color=colour, label=label, linewidths=0)
    axes.set(title=title, xticks=[], yticks=[])
    axes.legend()


def _draw_active(title: str, runs: Figures, axes: Axes) -> None:
    for name, curve in runs["curves"].items():
        axes.plot(
            *zip(*((p["labels"], p["accuracy"]) for p in curve), strict=True), marker="o", markersize=3.5, label=name
        )
    axes.axhline(runs["full"]["accuracy"], color=GREY, linestyle="--", label="trained afresh")
    axes.set(title=title, xscale="log", xlabel="Target labels", ylabel="Accuracy, %")
    axes.legend(loc="lower right")
