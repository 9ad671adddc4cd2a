"""A model's test, as the terminal gives it: warnings, then verdicts, and only then the best guess."""

from collections.abc import Sequence

from dsa.learn.card import Card
from dsa.learn.metrics import Evaluation
from dsa.report import figures as words
from dsa.report.page import number


def verdicts_text(figures: Evaluation, card: Card, notes: Sequence[str] = ()) -> str:
    """`notes` say why these figures may mislead, so they come first."""
    warnings = [*notes, words.little_use(figures, card), figures.drift_notice]
    lines = [f"WARNING: {warning}" for warning in warnings if warning]
    lines += [""] if lines else []
    failed = f", counting {figures.failed:,} that the solver could not finish" if figures.failed else ""
    lines.append(f"Verdicts on {figures.cases:,} cases ({number(figures.unstable_share, 2, '%')} unstable{failed}):")
    lines += [f"  {verdict:<9} {share:6.2f}%  {outcome}" for verdict, share, outcome in words.verdicts_given(figures)]
    lines += filter(None, [words.called_stable(figures), words.past_the_bound(figures, card), words.unseen(figures)])
    if len(figures.looks) > 1 and figures.median_verdict_s is not None:
        lines.append(f"The median verdict came {figures.median_verdict_s:.2f} s after the event began.")
    if words.says_stable(card):
        lines.append(f"Bound: {words.bound(card)}")
    return "\n".join(lines)


def guess_text(figures: Evaluation) -> str:
    accuracy, uncertain = (number(share, 2, "%") for share in (figures.accuracy, figures.uncertain))
    return f"Its best guess at even odds has {accuracy} accuracy, with {uncertain} of the verdicts uncertain."


def kinds_text(figures: Evaluation) -> list[str]:
    """A table and a blank line; nothing where the events have no kinds."""
    if not figures.kinds:
        return []
    rows = [list(words.KIND_HEADINGS), *words.kind_rows(figures)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows] + [""]


def baselines_text(figures: Evaluation) -> list[str]:
    return [
        f"Baseline, {name.replace('_', ' ')}: {number(rule.accuracy, 2, '%')} accuracy, never uncertain"
        for name, rule in figures.baselines.items()
    ]
