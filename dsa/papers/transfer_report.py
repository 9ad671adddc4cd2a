"""The report of `dsa reproduce transfer`: our tables and figures beside the published numbers."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from dsa.papers import Figures
from dsa.report.page import render
from dsa.report.plots import BLUE, ORANGE, bars, lines, plot

# From "Data-Driven Dynamic Stability Assessment in Large-Scale Power Grid Based on Deep Transfer Learning".
# Tables 1 and 2: missed, false alarms and accuracy, in percent.
# Table 3: seconds of preparation, training and one verdict.
PUBLISHED = {
    "sources": {
        "ieee9": (0, 0, 100),
        "ieee14": (0, 0, 100),
        "ieee39": (0, 0.26, 99.74),
        "ieee118": (0, 0, 100),
        "ieee162": (0.10, 0.10, 99.80),
    },
    "methods": {
        "Proposed": (0.80, 0.37, 98.83),
        "DT": (1.70, 1.97, 96.33),
        "SVM": (1.83, 1.63, 96.54),
        "MLP": (1.90, 2.27, 95.83),
        "XGBoost": (2.07, 1.17, 96.76),
        "CNN": (0.70, 0.43, 98.87),
        "CNN + LSTM": (0.43, 0.67, 98.90),  # printed as 99.90, which its two error rates contradict
    },
    "times": {"With TL": (18174.234, 1563.586, 0.003), "Without TL": (163684.732, 2479.351, 0.003)},
}


def reproduction_report(result: Figures) -> str:
    """From what `Reproduction.run` returns."""
    sources, sizes = result["sources"], result["sizes"]
    errors = {name: source["rmse"] for name, source in sources.items()} | {result["grid"]: result["target_rmse"]}
    models = {f"From {name}": source["transferred"] for name, source in sources.items()}
    models |= {f"From scratch, {sizes[size]:,} cases": scored for size, scored in result["from_scratch"].items()}
    losses = result["methods"]["Proposed"]["losses"]
    rmse = {f"{name}, {part}": error[part] for name, error in errors.items() for part in ("learning", "unseen")}
    figures = {
        4: bars(rmse, "Reconstruction RMSE, scaled units", [name for name in rmse if name.endswith("unseen")], 3),
        5: bars({name: 100 - scored["accuracy"] for name, scored in models.items()}, "Errors, % of test cases"),
        6: bars({name: source["transferred"]["distance"] for name, source in sources.items()}, "Dissimilarity"),
        7: plot(partial(_draw_embedding, result["tsne"]["source"])),
        8: plot(partial(_draw_embedding, result["tsne"]["target"])),
        9: lines({"": (range(1, len(losses) + 1), losses)}, "Epoch", "Cross-entropy"),
    }
    return render("reproduction.html", result=result, published=PUBLISHED, models=models, figures=figures)


def _draw_embedding(embedding: Figures, axes: Axes) -> None:
    points, unseen, unstable = (np.array(embedding[key]) for key in ("points", "unseen", "unstable"))
    for name, in_set, colour in (("Learning", ~unseen, BLUE), ("Unseen", unseen, ORANGE)):
        for status, in_class, marker in (("stable", ~unstable, "."), ("unstable", unstable, "x")):
            x, y = points[in_set & in_class].T
            axes.scatter(x, y, s=14, c=colour, marker=marker, lw=0.8, label=f"{name}, {status}")
    axes.set(xticks=[], yticks=[])
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
