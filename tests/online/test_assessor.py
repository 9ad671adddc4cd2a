import numpy as np
import pytest

from dsa.arrays import wrapped_deg
from dsa.learn.postfault.examples import from_shard
from dsa.online.assessor import LEVELS, Assessor
from dsa.online.judge import judge_window
from dsa.pmu.defects import Defects
from tests.online.conftest import FIELD

IDEAL = Defects()
LEAD = 120


def played(model, frames, rate_hz=120, order=None):
    assessor = Assessor(model, rate_hz)
    return [
        r for k in (range(len(frames)) if order is None else order) for r in assessor.push(k, frames[k % len(frames)])
    ]


def verdicts(*arguments, **options):
    return [report for report in played(*arguments, **options) if report["type"] == "verdict"]


@pytest.fixture
def frames(cases, clear):
    return IDEAL.frames(cases.window[clear["stable"]], LEAD)


def test_a_stream_with_defects_gets_the_verdicts_of_its_calibration(field_model, cases):
    measured = from_shard(field_model.features, cases, FIELD)[:60]
    offline = field_model.assess(*measured.observation)
    live = [verdicts(field_model, FIELD.frames(window, 60), 60) for window in cases.window[:60]]
    assert np.mean(offline.verdict == [found[0]["verdict"] if found else "" for found in live]) >= 0.9


def test_wrapped_angles_off_the_nominal_frequency_change_nothing(model, cases):
    for window in cases.window[:12]:
        frames = IDEAL.frames(window, LEAD)
        [expected] = verdicts(model, frames)
        frames[:, 1] = wrapped_deg(frames[:, 1] + 100 - 360 * 0.3 * np.arange(len(frames))[:, None] / 120)
        frames[:, 2] += np.resize([59.7, -0.3], 10)  # some devices send the deviation
        [found] = verdicts(model, frames)
        assert found["verdict"] == expected["verdict"]
        assert found["probability"] == pytest.approx(expected["probability"], abs=1e-3)


def test_late_repeated_and_mistimed_frames_change_nothing(model, frames):
    order = list(range(len(frames)))
    order[LEAD], order[LEAD + 1] = LEAD + 1, LEAD  # the fault's first frame comes late
    order[LEAD + 20 : LEAD + 20] = [LEAD + 5, LEAD + 19, 10**9, -5000]
    [found], [expected] = verdicts(model, frames, order=order), verdicts(model, frames)
    assert found | {"after_s": 0.5} == expected


def test_single_lost_frames_are_bridged(model, frames):
    order = [k for k in range(len(frames)) if k not in (LEAD - 1, LEAD + 30, LEAD + 59)]
    assert [found["verdict"] for found in verdicts(model, frames, order=order)] == ["stable"]


def test_data_worse_than_the_calibrations_are_never_stable(model, frames, cases, clear):
    def reason(frames, rate_hz=120, **options):
        found = verdicts(model, frames, rate_hz, **options)[0]
        assert found["verdict"] == "uncertain"
        return found["reason"]

    one_out, wrong_base, noisy = frames.copy(), frames.copy(), frames.copy()
    one_out[LEAD + 10 :, :, 3] = np.nan
    wrong_base[:, 0, 3] /= np.sqrt(3)
    Defects(tve=0.5).add_noise(noisy[:LEAD], 0)
    assert "9 of 10 PMUs" in reason(one_out) and "9 of 10 PMUs" in reason(wrong_base)
    held, no_fault = frames.copy(), np.repeat(frames[:1], len(frames), axis=0)
    held[LEAD + 20 :, :, 3] = held[LEAD + 20, :, 3]
    assert "9 of 10 PMUs" in reason(held)
    no_fault[LEAD:, 1, 3] += 6
    Defects(tve=0.1).add_noise(no_fault, 0)
    assert verdicts(model, no_fault)[0]["verdict"] == "uncertain"
    assert "% TVE, and" in reason(noisy)
    assert "60 frames a second, and" in reason(frames[1::2], 60)
    assert "of frames were lost" in reason(frames, order=[k for k in range(len(frames)) if k % 4 != 2])
    assert "too little" in reason(frames, order=[k for k in range(len(frames)) if not 20 < k - LEAD < 40])
    assert "gap" in reason(frames, order=[k for k in range(len(frames)) if not -30 < k - LEAD < -10])
    assert "incomplete" in reason(frames, order=[*range(LEAD + 30), 9000, 9001, 9002])


def test_warming_up_judges_a_whole_window(model, monkeypatch):
    findings = []
    monkeypatch.setattr("dsa.online.assessor.judge_window", lambda *given: findings.append(judge_window(*given)))
    Assessor(model, 120).warm_up()
    assert findings[0].pmus == 10


def test_later_windows_only_raise_the_level_and_catch_slips(model, long_cases):
    rows = long_cases.rows
    whole = rows[rows.islands == 1]
    for case in [*whole.index[whole.status == "stable"][:8], *whole.index[whole.status == "unstable"][:8]]:
        found = verdicts(model, IDEAL.frames(long_cases.window[case], LEAD))
        levels = [LEVELS.index(report["verdict"]) for report in found]
        assert levels == sorted(levels)
        assert found[-1]["verdict"] == "unstable" if rows.status[case] == "unstable" else len(found) == 1


def test_a_unit_that_slips_after_a_stable_verdict_is_named(model, long_cases, clear):
    frames = IDEAL.frames(long_cases.window[clear["stable"]], LEAD)
    frames[LEAD + 120 :, 1, 4] += 0.01 * np.arange(len(frames) - LEAD - 120) ** 2
    assert verdicts(model, frames)[-1]["verdict"] == "uncertain"  # it could be an island
    frames[LEAD + 120 :, 0, 4] -= (
        0.2 * np.sin(np.radians(frames[LEAD + 120 :, 1, 4] - frames[LEAD + 120, 1, 4]) / 2) ** 2
    )
    found = verdicts(model, frames)
    assert [report["verdict"] for report in found] == ["stable", "uncertain", "unstable"]
    assert found[-1]["generators_at_risk"] == ("34:1",)


@pytest.mark.parametrize(
    ("first", "after", "expected"),
    [("stable", 240, ["stable", "uncertain"]), ("stable", 56, ["uncertain"] * 2), ("unstable", 90, ["unstable"])],
)
def test_a_second_event_resets_to_uncertain(model, long_cases, clear, first, after, expected):
    frames = IDEAL.frames(long_cases.window[clear[first]], LEAD)
    frames[LEAD + after : LEAD + after + 8, 0] *= 0.6
    found = verdicts(model, frames)
    assert [report["verdict"] for report in found] == expected
    assert first == "unstable" or "a second event" in [report["reason"] for report in found]


def test_an_event_ends_when_the_grid_is_quiet_and_the_next_is_judged_afresh(model, frames):
    settling = np.linspace(frames[-1], frames[0], 480, dtype=np.float32)
    reports = played(model, np.concatenate([frames, settling, *[frames[:LEAD]] * 2, frames]))
    assert [(r["type"], r["event"]) for r in reports] == [
        *(("event", 1), ("verdict", 1), ("event_end", 1), ("event", 2), ("verdict", 2))
    ]
    assert reports[-1]["verdict"] == "stable"


@pytest.mark.parametrize(("rate_hz", "tve"), [(30, 1), (120, 1), (60, 0.05)])
def test_ambient_noise_raises_nothing(model, frames, rate_hz, tve):
    ambient = np.repeat(frames[:1], 6000, axis=0)
    ambient[:, 1] = wrapped_deg(ambient[:, 1] + 360 * 0.1 * np.arange(6000)[:, None] / rate_hz)
    Defects(tve=tve, dropped_frames=5).add_noise(ambient, 0)
    assert played(model, ambient, rate_hz) == []


def test_windows_meet_the_safeguards_of_a_stream(model, cases, clear):
    window = cases.window[clear["stable"]]
    uncleared, held, wrong_base, noisy = (window.copy() for _ in range(4))
    uncleared[0, 3:] = uncleared[0, 3] + 1e-4 * np.arange(58)[:, None]
    held[:, 20:, 3] = held[:, 20:21, 3]
    wrong_base[0, :, 3] /= np.sqrt(3)
    Defects(tve=1).add_noise(noisy.swapaxes(0, 1), 0)
    told = model.assess_windows(np.stack([window, uncleared, held, wrong_base, noisy]))
    assert told.verdict[0] == "stable" and "stable" not in told.verdict[1:]
    assert "9 of 10 PMUs" in told.reason[2] and "9 of 10 PMUs" in told.reason[3] and "% TVE" in told.reason[4]
    assert "the window has 9 PMUs" in model.assess_windows(window[None, :, :, 1:]).reason[0]


def test_a_step_that_never_clears_is_outside_a_model_of_faults(model, frames):
    frames[LEAD:] = frames[0]
    frames[LEAD:, 0] -= 0.03
    assert verdicts(model, frames)[0]["verdict"] == "uncertain"
