"""The default job, at its least size, and its model from windows to a live stream."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dsa.arrays import wrapped_deg
from dsa.data.dataset import Dataset
from dsa.data.shard import Shard
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.mix import EventKind, FieldMix
from dsa.grids.study import Study
from dsa.learn.core.retuning import Retuning
from dsa.learn.metrics import evaluate
from dsa.learn.postfault import sites
from dsa.learn.postfault.examples import from_shard
from dsa.learn.postfault.features import scale_free_features
from dsa.learn.trust.calibration import Risk
from dsa.online.assessor import Assessor
from dsa.pmu.defects import ORDINARY, Defects
from dsa.sim.settings import SimulationSettings
from dsa.workflows.adapt import AdaptSettings, adapt
from dsa.workflows.evaluate import evaluate_on
from dsa.workflows.transfer.job import transfer
from dsa.workflows.transfer.target import TransferSettings
from dsa.workflows.whole_grid.rounds import stopped_improving

USUAL = Defects(frame_rate=30, pmu_class="P", tve=0.5, missing_pmus=5)
RISK = Risk(miss_rate=5, calibration_cases=1800)
TWO_SECONDS = SimulationSettings(window_s=2)


@pytest.fixture(scope="module")
def study(recipe):
    return Study(recipe.study.grids, FieldMix())


@pytest.fixture(scope="module")
def job(study, bank, tmp_path_factory):
    settings = TransferSettings(budget=3000, test_cases=900, shortlist=1, folds=2)
    return transfer(Recipe(study, 0), Folder(tmp_path_factory.mktemp("job")), bank=bank, settings=settings, risk=RISK)


@pytest.fixture(scope="module")
def model(job):
    return job.model


def written(folder, study, count=200):
    write_dataset(LocalPool(), Folder(folder), Recipe(study, 5, TWO_SECONDS), count)
    return Dataset(folder)


@pytest.fixture(scope="module")
def dataset(study, tmp_path_factory):
    return written(tmp_path_factory.mktemp("cases"), study)


@pytest.fixture(scope="module")
def cases(dataset):
    return next(iter(dataset))


def streamed(model, window, defects, change=lambda frames: None):
    change(frames := defects.frames(window, defects.frame_rate))
    assessor = Assessor(model, defects.frame_rate)
    return [r for k, frame in enumerate(frames) for r in assessor.push(k, frame) if r["type"] == "verdict"]


def test_it_decides_every_kind_of_event_with_ordinary_pmus(job, model):
    assert [point.labels for point in job.curve] == [0, 2000, 3000] and model.card.defects == ORDINARY
    assert job.accuracy > max(98, job.baselines["majority"].accuracy) and job.uncertain < 35
    assert job.kinds.keys() == model.card.calibration.kinds.keys() == set(FieldMix().kinds)
    assert job.kinds["normal_clearing"].decided_early > 0 and job.machine_named > 80
    assert job.looks[0].uncertain > job.looks[-1].uncertain and job.looks[-1].time_s == 2


def test_a_look_reads_nothing_that_comes_later(model, cases):
    windows = ORDINARY.windows(cases.window[:40])
    whole = model.follow(*model.observe(windows))
    for look, end in enumerate(model.looks):
        np.testing.assert_allclose(model.assess_windows(windows[:, :, :end]).logit, whole.logit[:, look], atol=1e-3)


def test_wrapped_angles_off_the_nominal_frequency_change_nothing(model, cases):
    def turned(frames):
        frames[:, 1] = wrapped_deg(frames[:, 1] + 170 - 360 * 0.3 * np.arange(len(frames))[:, None] / 30)

    for window in cases.window[cases.rows.islands == 1][:6]:
        plain, found = streamed(model, window, USUAL), streamed(model, window, USUAL, turned)
        assert [r["probability"] for r in found] == pytest.approx([r["probability"] for r in plain], abs=2e-3)


@pytest.mark.parametrize("defects", [USUAL, Defects(frame_rate=60), Defects(frame_rate=50, pmu_class="M", tve=0.3)])
def test_a_stream_gets_the_verdicts_of_its_windows(model, cases, defects):
    windows = cases.window[cases.rows.kind != EventKind.LOSS_OF_SUPPLY][:40]
    live = [streamed(model, window, defects) for window in windows]
    offline = model.assess_windows(defects.windows(windows)).verdict
    assert (
        np.mean([bool(found) and found[-1]["verdict"] == end for found, end in zip(live, offline, strict=True)]) > 0.85
    )
    assert min(found[0]["after_s"] for found in live if found) < 0.25 and "stable" in offline


def test_stable_is_withdrawn_when_a_second_fault_comes(model, cases):
    def faulted(frames):
        frames[57:60, 0] *= 0.6

    window = cases.window[
        np.where(cases.rows.kind == "normal_clearing", model.assess_windows(cases.window).logit, 0).argmin()
    ]
    assert [r["verdict"] for r in streamed(model, window, USUAL)] == ["stable"]
    first, second, *later = streamed(model, window, USUAL, faulted)
    assert (first["verdict"], second["reason"]) == ("stable", "a second event")
    assert "stable" not in [r["verdict"] for r in later]


def test_an_event_that_follows_an_unseen_drift_is_not_stable(model, cases):
    logits = model.assess_windows(cases.window).logit
    frames = USUAL.frames(cases.window[np.where(cases.rows.kind == "normal_clearing", logits, 0).argmin()], 120)
    for drift_deg, told in ((0, ""), (6, "the grid was already moving before this event was seen")):
        frames[:, 1, :3] += np.interp(np.arange(len(frames)), [30, 80], [-drift_deg, 0])[:, None]
        assessor = Assessor(model, 30)
        reports = [r for k, frame in enumerate(frames) for r in assessor.push(k, frame) if r["type"] == "verdict"]
        assert [(r["time_s"] > 3.9, r["reason"]) for r in reports] == [(True, told)]


def test_stable_is_withdrawn_when_the_angles_creep_apart_after_the_last_look(model, cases):
    logits = model.assess_windows(cases.window).logit
    window = cases.window[np.where(cases.rows.kind == "normal_clearing", logits, 0).argmin()]
    frames = USUAL.frames(np.concatenate([window, window[:, :60:-1], window[:, 61:]], axis=1), 30)
    for drift_deg, told in ((0, ["stable"]), (60, ["stable", "uncertain"])):
        frames[:, 1, :3] += np.interp(np.arange(len(frames)), [95, 175], [0, drift_deg])[:, None]
        assessor = Assessor(model, 30)
        reports = [r for k, frame in enumerate(frames) for r in assessor.push(k, frame) if r["type"] == "verdict"]
        assert [r["verdict"] for r in reports] == told
    assert reports[-1]["reason"] == "the angles are farther apart than the model saw them"


def test_a_pmu_that_is_shifted_in_phase_withholds_stable(model, cases):
    windows = cases.window[model.assess_windows(cases.window).verdict == "stable"][:60]
    windows[np.arange(60), 1, :, np.arange(60) % 10] += 30
    checks = model.observe(windows).checks
    assert (checks.misfit_deg[:, 0] > model.card.calibration.misfit_deg).mean() > 0.5
    told = model.follow(*model.observe(cases.window[:60])[:2], checks._replace(misfit_deg=checks.misfit_deg + 90))
    assert "stable" not in told.verdict and any("mislabelled" in reason for reason in told.reason[:, -1])


def test_events_that_no_stream_would_see_are_counted(model, cases):
    faint = cases.window[:, :, :1] + np.float32(1e-3) * (cases.window - cases.window[:, :, :1])
    unstable = (cases.rows.status != "stable").sum()
    figures = evaluate(model, from_shard(model.inputs, replace(cases, window=faint), USUAL))
    assert figures.unseen["stable"] == len(faint) - unstable and 0 < figures.unseen["unstable"] <= unstable


def test_an_event_that_triggers_late_is_calibrated_as_a_stream_sees_it(model, cases):
    """Each event is put off by 0.4 s, which is how a faint start looks to the trigger."""
    faults = (cases.rows.kind == "long_fault").to_numpy()
    late = np.concatenate([np.repeat(cases.window[faults, :, :1], 48, axis=2), cases.window[faults]], axis=2)
    for defects in (Defects(), USUAL):
        for samples, looks in ((None, 8), (112, 4)):
            shard = Shard(cases.rows[faults].reset_index(drop=True), late[:, :, :samples])
            told = model.follow(*from_shard(model.inputs, shard, defects).observation)
            live = [streamed(model, window, defects) for window in shard.window[:8]]
            assert np.isfinite(told.logit).all() and (told.logit[:, looks - 1] == told.logit[:, -1]).all()
            assert sum(r[-1]["verdict"] == verdict for r, verdict in zip(live, told.verdict[:8, -1], strict=True)) >= 7


def test_a_stuck_frequency_and_a_late_second_fault_withhold_stable(model, cases):
    calm = cases.window[(model.assess_windows(cases.window).verdict == "stable") & (cases.rows.kind == "long_fault")]
    stuck, longer = calm.copy(), np.concatenate([calm, calm[:, :, -2::-1]], axis=2)[:3, :, :300]
    stuck[:, 2], longer[:, 0, 280:290] = 0, 0.4
    assert "stable" not in model.follow(*model.observe(stuck)).verdict
    assert set(model.assess_windows(longer).reason) == {"a second event"}


def test_with_other_pmus_its_source_raises_the_alarms_and_nothing_is_stable(job, model, bank, cases):
    windows = cases.window[:, :, :61, 3:]
    told = model.assess_windows(windows)
    np.testing.assert_allclose(
        told.logit, bank.source(job.source).model().logits(scale_free_features(windows)), atol=1e-3
    )
    assert set(told.verdict) == {"unstable", "uncertain"}


def test_evaluate_finds_its_pmus_by_bus_and_says_when_events_lie_outside_its_cover(model, study, dataset, tmp_path):
    plain = evaluate_on(model, dataset)
    wider = evaluate_on(model, written(tmp_path / "wider", replace(study, pmus=np.arange(39)[::-1])))
    assert wider.verdicts == plain.verdicts and not plain.notes
    outside = evaluate_on(model, written(tmp_path / "outside", replace(study, mix=FieldMix(kinds=["uncleared"])), 64))
    assert any("outside the model's cover" in note for note in outside.notes)
    assert outside.looks[-1].uncertain + 100 * outside.verdicts["stable"]["unstable"] / 64 + outside.unstable_share > 95


def test_adapting_takes_worse_pmus_but_not_other_ones(model, study, tmp_path):
    worse, risk = Defects(tve=3).over(model.card.defects), Risk(calibration_cases=60)
    sizes = {"retuning": Retuning(budget=10), "settings": AdaptSettings(candidates=64, test_cases=64), "risk": risk}
    card = adapt(model, study, Folder(tmp_path / "worse"), defects=worse, **sizes).model.card
    assert "3% TVE" in card.calibration.scope and "25 to 120 frames" in card.calibration.scope
    with pytest.raises(InputError, match="knows its PMUs by their places"):
        adapt(model, replace(study, pmus=np.arange(10)), Folder(tmp_path / "other"), **sizes)


@pytest.mark.parametrize(
    ("shares", "stops"), [([9, 5, 3], False), ([5, 3, 3], False), ([3, 3, 4], True), ([0.1], True)]
)
def test_labelling_stops_once_the_verdicts_no_longer_improve(shares, stops, monkeypatch):
    monkeypatch.setattr("dsa.workflows.whole_grid.rounds.undecided_or_wrong", lambda share, _: share / 100)
    assert stopped_improving(None, [(None, share) for share in shares]) == stops


def test_labels_go_to_the_site_that_surprised():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"trip_from": rng.integers(50, size=22_000), "duration_s": rng.random(22_000)})
    known, candidates = sites.scenarios(rows[:2000]), sites.scenarios(rows[2000:].reset_index(drop=True))
    surprises = np.where(rows.trip_from[:2000] == 7, 0.9, 0.02)
    for choose, count, least in ((sites.most_surprising, 400, 0.2), (sites.least_known, 1, 1)):
        chosen = choose(known, surprises, candidates, count, 0)
        assert np.mean(rows.trip_from.to_numpy()[2000 + chosen] == 7) >= least
