"""The report of `dsa train`."""

from dsa.report.page import render
from dsa.workflows.train import BASELINES, TrainResult

MOST_DECIDERS = 12


def training_report(result: TrainResult) -> str:
    card = result.model.card if result.held_out else None
    return render(
        "train.html",
        result=result.model_dump(),
        refusal=None if card else result.refusal,
        cautions=result.cautions if card else [],
        names={key: name.capitalize() for key, name in BASELINES.items()},
        meaning=card.meaning if card else [],
        learnt_from=card and sum(card.provenance["trained_on"].values()),
        deciders=card.task.deciders(card.design)[:MOST_DECIDERS] if card else [],
    )
