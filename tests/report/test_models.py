"""The pages and the terminal text of tested models, from the release's result and from figures set by hand."""

import html
import re
from dataclasses import replace

import pytest

from dsa.data.storage import Folder
from dsa.grids.grid import LoadModel
from dsa.grids.mix import FieldMix
from dsa.learn.core.scores import Score
from dsa.learn.metrics import Evaluation, KindScore, LookScore
from dsa.learn.model import load_model
from dsa.learn.trust.calibration import Calibration, KindBound, Risk
from dsa.pmu.defects import ORDINARY
from dsa.report.models import adapt_report, transfer_report
from dsa.workflows.adapt import AdaptResult
from dsa.workflows.result import MODEL, ModelResult
from dsa.workflows.transfer.job import TransferResult
from jobs.cli import main
from jobs.common.learning import figures_text
from jobs.common.verdicts import kinds_text, verdicts_text

TIMES = {"decided_early": 60.0, "median_verdict_s": 0.23}
FIELD = {
    "cases": 1000,
    "accuracy": 96.3,
    "uncertain": 5.0,
    "unstable_cleared": 0.5,
    "verdicts": {
        "stable": {"stable": 759, "uncertain": 31, "unstable": 10},
        "unstable": {"stable": 1, "uncertain": 19, "unstable": 180},
    },
    "confusion": {"unstable_caught": 183, "unstable_missed": 17, "stable_passed": 780, "stable_alarmed": 20},
    "doubts": {"a second event": 5, "too close to call": 45},
    "looks": [LookScore(time_s=0.17, accuracy=90, uncertain=60), LookScore(time_s=2, accuracy=96.3, uncertain=5)],
    "kinds": {
        "two_lines": KindScore(cases=500, unstable=195, called_stable=1, accuracy=95, uncertain=8, **TIMES),
        "loss_of_supply": KindScore(cases=500, unstable=5, called_stable=0, accuracy=97.6, uncertain=2, **TIMES),
    },
    "median_verdict_s": 0.23,
    "machine_named": 91.5,
}
CALIBRATION = Calibration(
    risk=Risk(),
    scope="the field mix",
    cases=4000,
    unstable=640,
    stable_below=-3,
    kinds={
        "two_lines": KindBound(cases=2000, unstable=630, called_stable=2),
        "loss_of_supply": KindBound(cases=2000, unstable=10, called_stable=0),
    },
)


@pytest.fixture
def old(released):
    """Of release 0.1.0. It leaves 45% uncertain."""
    return TransferResult.load(Folder(released / "transfer"))


@pytest.fixture
def field(old):
    mix = FieldMix(kinds=("two_lines", "loss_of_supply")).model_dump(mode="json")
    facts = {"mix": mix, "load_model": LoadModel(), "approximations": ["<b>GGOV1 as TGOV1"]}
    coverage = old.coverage.model_copy(update=facts)
    with_card(old, coverage=coverage, defects=ORDINARY, calibration=CALIBRATION)
    return old.model_copy(update=FIELD | {"coverage": coverage})


def with_card(result, **fields):
    model = result.model
    replace(model, card=model.card.model_copy(update=fields)).save(result.folder / MODEL)


def adapted(result, before, prefault=False):
    return AdaptResult(
        **{name: getattr(result, name) for name in ModelResult.model_fields},
        old=Evaluation(**dict(before)),
        label_simulations=20,
        instances=0,
        old_labels_hold=None,
        stopped_at="budget",
        prefault=prefault,
        disputes={"old": 0, "new": 0},
        kept_old_weights=False,
    )


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.partition("<body>")[2])).split())


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_the_page_says_what_it_does_then_its_verdicts_then_when_not_to_trust_it(field):
    text = text_of(transfer_report(field))
    assert in_order(
        text,
        *("an event on ieee9", "A fault that trips two lines", "At 3 buses: 25 to 120 frames", "0.5 s after"),
        *("76.0% stable Right in 759 of 760", "5.0% uncertain 50 in all, of which 19", "Right in 180 of 190"),
        *("When not to trust it", "reclosing onto a fault", "not shown for loss of supply", "inertias differ"),
        *("P: 100% current", "nothing of voltage", "<b>GGOV1 as TGOV1", "Verdicts against time", "96.30%"),
        *("Two lines 500 1 of 195", "Loss of supply 2,000 10 not shown", "91.5%", "Too close to call 45"),
        *("Against the baselines", "Learning curve"),
    )
    assert "little use" not in text and "exceeds the miss rate" not in text


def test_one_count_is_of_unstable_cases_called_stable(field):
    page, printed = text_of(transfer_report(field)), verdicts_text(field, field.model.card)
    for text in (page, printed):
        assert re.findall(r"(\d+) of 200 unstable cases were called stable", text) == ["1"]
    assert not re.search("called stable|missed", page.partition("Against the baselines")[2], re.IGNORECASE)


def test_the_uncertain_share_stands_beside_accuracy(field):
    assert "This model 96.30% 5.00%" in text_of(transfer_report(field))
    assert "96.30%, with 5.00% uncertain" in figures_text(field)
    assert "uncertain" not in figures_text(Score(**dict(field)))


def test_a_released_result_renders_in_words_and_says_first_that_it_is_of_little_use(old):
    page, printed = text_of(transfer_report(old)), verdicts_text(old, old.model.card)
    assert page.startswith("Stability model of ieee9 This model is of little use: it leaves 45%")
    assert printed.startswith("WARNING: This model is of little use")
    for text in (page.partition("For the record")[0], printed):
        assert all(part in text for part in ("--cpu-minutes", "more PMUs", "--miss-rate", "30% of PMUs missing"))
        assert old.coverage.mix_digest not in text
    assert "take the grid's data as exact" in page and "By kind" not in page


def test_a_model_that_never_says_stable_says_so_first(field):
    with_card(field, calibration=CALIBRATION.model_copy(update={"stable_below": None}))
    page = text_of(transfer_report(field))
    assert page.startswith('Stability model of ieee9 This model never says "stable"') and "The bound is" not in page
    assert verdicts_text(field, field.model.card).startswith('WARNING: This model never says "stable"')


@pytest.mark.parametrize(("missed", "cause"), [(1, "In a test of this size, chance"), (3, "Chance alone would seldom")])
def test_a_kind_past_the_miss_rate_is_named(field, missed, cause):
    kind = field.kinds["loss_of_supply"].model_copy(update={"called_stable": missed})
    field.kinds = field.kinds | {"loss_of_supply": kind}
    for text in (text_of(transfer_report(field)), verdicts_text(field, field.model.card)):
        assert f"exceeds the miss rate of 1% for loss of supply. {cause}" in text


def test_a_baseline_that_does_better_is_pointed_out(field):
    assert "A baseline guesses right more often" not in transfer_report(field)
    field.accuracy = 94.0  # the thresholds have 95
    assert "A baseline guesses right more often" in transfer_report(field)


def test_only_the_baselines_that_were_made_are_shown(old):
    assert "boosting" not in (page := transfer_report(old)) and "from scratch" in page
    old.baselines["boosting"] = old.baselines.pop("from_scratch")
    assert "boosting" in (page := transfer_report(old)) and "from scratch" not in page


def test_adapt_compares_the_verdicts_of_old_and_new(field, old):
    text = text_of(adapt_report(adapted(field, old)))
    rows = "New model 76.00% 5.00% 19.00% 1 of 200", "Old model 55.00% 45.00% 0.00% 0 of 3"
    assert in_order(text, "Its verdicts", "When not to trust it", *rows, "By kind of event")


def test_an_adapted_pre_fault_model_speaks_of_security_and_not_of_pmus(old, released):
    (model := load_model(released / "prefault-model")).save(old.folder / MODEL)
    result = old.model_copy(update={"coverage": model.card.coverage, "hard_cases": {}})
    text = text_of(adapt_report(adapted(result, result, prefault=True)))
    assert in_order(text, "little use", "From a power flow alone", "Secure means", "20 operating points")
    assert "PMU" not in text and "--cpu-minutes" not in text


def test_the_terminal_has_a_table_by_kind(field, old):
    heading, first, second, _ = kinds_text(field)
    assert len(heading) == len(first) == len(second)
    assert re.split(r"  +", first) == ["Two lines", "500", "1 of 195", "8.0%", "95.0%", "60.0%", "0.23 s"]
    assert kinds_text(old) == []


def test_evaluate_prints_its_notes_first_and_accuracy_last(released, capsys):
    assert main(["evaluate", str(released / "transfer/model"), str(released / "records")]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("WARNING: The dataset")
    assert in_order(printed, "outside the model's cover", "Verdicts on 2 cases", "accuracy")
