"""A test's verdicts in words and rows, as both a page and the terminal give them."""

from typing import NamedTuple

from scipy.special import bdtrc

from dsa.learn.card import Card
from dsa.learn.metrics import EARLY_S, Evaluation, KindScore
from dsa.learn.tasks import PRE_FAULT
from dsa.learn.trust.calibration import Calibration
from dsa.learn.trust.verdicts import Doubt, Verdict
from dsa.report.page import NOT_MEASURED, number
from dsa.workflows.transfer.dear import DearRuns

ORDER = Verdict.STABLE, Verdict.UNCERTAIN, Verdict.UNSTABLE
KIND_HEADINGS = (
    *("Kind of event", "Cases", "Unstable called stable", "Uncertain", "Accuracy"),
    *(f"Verdict by {EARLY_S:g} s", "Median time"),
)


class Given(NamedTuple):
    """How often one verdict was given, and how those cases turned out."""

    verdict: str
    share: float  # percent of all cases
    outcome: str


def verdicts_given(figures: Evaluation) -> list[Given]:
    given = []
    for verdict in ORDER:
        stable, unstable = (figures.verdicts[truth][verdict] for truth in ("stable", "unstable"))
        count, right = stable + unstable, stable if verdict == Verdict.STABLE else unstable
        if not count:
            outcome = "never given"
        elif verdict == Verdict.UNCERTAIN:
            outcome = f"{count:,} in all, of which {unstable:,} proved unstable"
        else:
            outcome = f"right in {right:,} of {count:,} ({100 * right / count:.2f}%)"
        given.append(Given(verdict.value, 100 * count / max(figures.cases, 1), outcome))
    return given


def called_stable(figures: Evaluation) -> str:
    """The one count of the dangerous error."""
    counts = figures.verdicts["unstable"]
    if not (unstable := sum(counts.values())):
        return "No case was unstable, so this test cannot show whether one would be called stable."
    share = 100 * counts["stable"] / unstable
    return f"{counts['stable']:,} of {unstable:,} unstable cases were called stable ({share:.2f}%)."


def unseen(figures: Evaluation) -> str | None:
    """The events that these figures flatter."""
    if not (count := sum(figures.unseen.values())):
        return None
    return (
        f"{count:,} events ({figures.unseen['unstable']:,} of them unstable) began too faintly for these PMUs to see. "
        "They are judged here from their true start, but a stream gives no verdict on one until it has grown."
    )


def dear_runs(runs: DearRuns) -> str:
    lines = [f"The labeller gave {runs.labels:,} labels and {runs.checks:,} checks, of {runs.paid:,} runs kept."]
    if runs.failed:
        lines.append(f"It could not run {runs.failed:,} of them, and such a check counts as unstable.")
    lines.append(f"The model learnt from {runs.own_labels:,} runs of gridsa's engine")
    lines[-1] += f", with guesses at {runs.unknown_units:,} units' unknown dynamics." if runs.unknown_units else "."
    if match := runs.match:
        lines.append(
            f"Matched to the labels, our engine got {match.after:.0f}% of the held-out ones right, against "
            f"{match.before:.0f}% before, so the matching was {'kept' if match.kept else 'dropped'}."
        )
    if not runs.checks:
        lines.append("With no checks, every figure here is of gridsa's engine, and flatters the model.")
    elif runs.recorded < runs.checks:
        lines.append(f"{runs.checks - runs.recorded:,} checks have no recording, and are judged on our engine's PMUs.")
    return " ".join(lines)


def bound(card: Card) -> str:
    """With its scope in words, where release 0.1.0 stored a hash."""
    return card.bound.replace(card.calibration.scope, card.scope) if card.calibration else card.bound


def says_stable(card: Card) -> bool:
    return card.calibration is not None and card.calibration.stable_below is not None


def unshown_kinds(calibration: Calibration) -> list[str]:
    """Those whose calibration cases were too seldom unstable to show the bound."""
    return [name for name, kind in calibration.kinds.items() if kind.unstable < calibration.risk.unstable_needed]


def past_the_bound(figures: Evaluation, card: Card) -> str | None:
    """Where this test called more unstable cases stable than the miss rate."""
    if not card.calibration:
        return None
    risk, overall = card.calibration.risk, figures.verdicts["unstable"]
    counts = {"overall": (overall["stable"], sum(overall.values()))}
    if len(figures.kinds) > 1:
        counts |= {
            f"for {kind_name(name)}": (kind.called_stable, kind.unstable) for name, kind in figures.kinds.items()
        }
    chances = {  # of so many or more, if the bound were only just met
        place: bdtrc(missed - 1, unstable, risk.miss_rate / 100)
        for place, (missed, unstable) in counts.items()
        if 100 * missed > risk.miss_rate * unstable
    }
    if not chances:
        return None
    by_chance = min(chances.values()) * len(counts) > 1 - risk.confidence / 100
    cause = "In a test of this size, chance can do that" if by_chance else "Chance alone would seldom do that"
    return f"This test exceeds the miss rate of {risk.miss_rate:g}% {listed(list(chances))}. {cause}."


def little_use(figures: Evaluation, card: Card) -> str | None:
    """That the model seldom gives a verdict, or never "stable", and what to do about it."""
    if not says_stable(card):
        return " ".join(filter(None, [figures.notice_of_use, bound(card)]))
    if not figures.notice_of_use:
        return None
    if 2 * (figures.doubts.get(Doubt.DRIFT, 0) + figures.doubts.get(Doubt.NO_DATA, 0)) > sum(figures.doubts.values()):
        return f"{figures.notice_of_use} `dsa adapt` makes a model for such cases and PMUs."
    if card.coverage.contingencies is None:
        remedies = ["a larger dataset"]
    elif card.task is PRE_FAULT:
        remedies = ["a larger `--budget`"]
    else:
        remedies = ["more labels (more `--cpu-minutes`, and no `--budget`)", "more PMUs (`dsa transfer --pmus`)"]
    remedy = listed([*remedies, "a higher `--miss-rate`"], "or")
    return f"{figures.notice_of_use} For more verdicts, make it again with {remedy}."


def kind_rows(figures: Evaluation) -> list[list[str]]:
    """Under KIND_HEADINGS."""
    return [[kind_name(name).capitalize(), *_kind_cells(kind)] for name, kind in figures.kinds.items()]


def _kind_cells(kind: KindScore) -> list[str]:
    return [
        number(kind.cases),
        f"{kind.called_stable:,} of {kind.unstable:,}" if kind.unstable else NOT_MEASURED,
        *(number(share, 1, "%") for share in (kind.uncertain, kind.accuracy, kind.decided_early)),
        number(kind.median_verdict_s, 2, " s"),
    ]


def kind_name(kind: str) -> str:
    return kind.replace("_", " ")


def listed(parts: list[str], last: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)
