"""From frames to verdicts: the trigger, the model's looks at an event, and the watch that follows them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.learn.model import Model
from dsa.learn.trust.verdicts import Doubt, Verdict
from dsa.online.judge import Finding, generators_at, judge_window, require_post_fault, total_vector_error
from dsa.pmu.aftermath import SECOND_EVENT, Aftermath, second_event
from dsa.pmu.onset import (
    cut_window,
    find_onset,
    frame_noise,
    latest_trigger,
    lookback,
    recorded_noise,
    step_limits,
    was_moving,
    window_frames,
)
from dsa.pmu.records import Record
from dsa.pmu.window import SAMPLES

LEVELS = [Verdict.STABLE, Verdict.UNCERTAIN, Verdict.UNSTABLE]
NOISE_FRAMES = 60  # noise is measured on this many, once a second
STRAYS = 3  # this many frames in a row, far from the expected time, mean that the clock has jumped
LEAST_EVENT_S = 5.0  # for a model whose runs had no fixed length
QUIET_S = 1.0  # an event ends once it has lasted the model's horizon and been quiet for this long

Report = dict[str, Any]  # one JSON line


@dataclass
class Event:
    number: int
    onset: int  # a frame number
    aftermath: Aftermath
    restarted: int  # the frame of its latest step
    disturbed: int  # the latest frame that was not quiet
    began_earlier: bool  # than any event that the model has learnt did, before it set the trigger off
    verdict: Verdict | None = None
    looked: int = 0  # the samples that the network has read
    told: bool = False  # whether any finding of the network has been reported
    second: bool = False

    @property
    def judged(self) -> bool:
        return self.looked >= SAMPLES


class Assessor:
    """Takes frames in any order, and holds three seconds of them. Frame numbers count at `rate_hz` from any origin."""

    def __init__(self, model: Model, rate_hz: float, noise: Floats | None = None) -> None:
        """`noise` is as `frame_noise` gives it. Left out, it is measured as the frames come."""
        self.rate_hz, self.pmus = rate_hz, len(model.card.coverage.pmu_buses)
        self.take(model)
        self.event: Event | None = None
        self.events = 0
        self.counts: Counter[str] = Counter()  # of frames, by what became of them
        self.tve = 0.0  # the measured noise, in percent
        self._limits: Floats | None = None
        self._window = window_frames(rate_hz)
        self._kept = 6 * self._window
        self._frames = np.full((2 * self._kept, 3, self.pmus), np.nan, np.float32)
        self._arrived = np.zeros(len(self._frames), bool)
        self._newest: int | None = None
        self._first = 0  # the number of the frame in row 0
        self._strays = self._noise_due = 0
        self._measures_noise = noise is None
        if noise is not None:
            self._allow_for(noise)

    @property
    def armed(self) -> bool:
        """Whether it knows the noise, and so can tell an event."""
        return self._limits is not None

    def take(self, model: Model) -> None:
        """Go on with this model, which reads the same buses."""
        self.model, self._digest = model, model.digest

    def warm_up(self) -> None:
        """Load all compiled code now, not during the first event."""
        steady = np.ones((SAMPLES + self._kept, 3, self.pmus), np.float32)
        steady[::2] += 1e-3  # or every PMU would count as frozen, and most of the code would not run
        find_onset(steady, self.rate_hz, step_limits(np.zeros((2, self.pmus))))
        second_event(steady, float(self.rate_hz), 0, len(steady), steady[0, 0], step_limits(np.zeros((2, self.pmus))))
        for samples in self.model.looks:
            judge_window(self.model, steady, self.rate_hz, SAMPLES, 0, samples)

    def _allow_for(self, noise: Floats) -> None:
        if np.isfinite(noise).all():
            self._limits = step_limits(noise)
            if not self.event:  # swings would pass for noise
                self.tve = total_vector_error(noise)

    def push(self, number: int, values: Floats) -> list[Report]:
        """`values` is [channel, PMU]."""
        reports = []
        if self._newest is None or abs(number - self._newest) > self._window:
            self._strays += 1
            if self._newest is not None and self._strays < STRAYS:
                self.counts["mistimed"] += 1
                return []
            reports = self.interrupt()
            self._first, self._newest = number - self._kept, number - 1
            self._noise_due = number + self._window
        self._strays = 0
        row = self._row(number)
        if self._arrived[row]:
            self.counts["repeated"] += 1
            return reports
        self._frames[row], self._arrived[row] = values, True
        is_late = number < self._newest
        self.counts["late" if is_late else "in_order"] += 1
        self.counts["skipped"] += max(number - self._newest - 1, 0)
        self._newest = max(number, self._newest)
        if self._limits is not None:
            reports += self._watch(number, self._frames[: row + 1], self._limits, is_late)
        at_leisure = not self.event or number > self.event.onset + self._window
        if self._measures_noise and number >= self._noise_due and at_leisure:
            self._allow_for(frame_noise(self._frames[: row + 1][-NOISE_FRAMES:]))
            self._noise_due = number + (2 * self._window if self.armed else self._window)
        return reports

    def interrupt(self) -> list[Report]:
        """The data have stopped, or no longer follow on from what came before."""
        reports = []
        if event := self.event:
            if not event.judged:
                reports += self._raise(event, Finding(Verdict.UNCERTAIN, f"{Doubt.NO_DATA}: the window is incomplete"))
            reports.append(self._close(event, "the data stopped"))
        self._frames[:], self._arrived[:], self._newest = np.nan, False, None
        return reports

    def _row(self, number: int) -> int:
        if number - self._first >= len(self._frames):
            shift = number - self._first - self._kept
            for store, blank in ((self._frames, np.nan), (self._arrived, False)):
                store[:-shift] = store[shift:]
                store[-shift:] = blank
            self._first += shift
        return number - self._first

    def _watch(self, number: int, frames: Floats, limits: Floats, is_late: bool) -> list[Report]:
        reports, event = [], self.event
        if not event or event.looked or number < event.onset:
            disturbed = find_onset(frames, self.rate_hz, limits, len(frames) - 1) is not None
            if not event and not disturbed:
                return []
            if not event:
                reports.append(self._report("event", event := self._open(number, frames, limits)))
            elif disturbed:
                event.onset = event.onset if event.looked else number  # a late frame shows that it began earlier
                event.disturbed = max(event.disturbed, number)
        age = number - event.onset
        due = [end for end in self.model.looks if end > event.looked and age >= window_frames(self.rate_hz, end) - 1]
        if due:
            event.looked, onset = due[-1], event.onset - self._first
            reports += self._tell(event, judge_window(self.model, self._frames, self.rate_hz, onset, self.tve, due[-1]))
        if not is_late and (sign := event.aftermath.follow(frames, age, limits)):
            verdict = Verdict.UNSTABLE if sign.slipped else Verdict.UNCERTAIN
            named = generators_at(self.model, sign.pmus)
            reports += self._raise(event, Finding(verdict, sign.reason, generators_at_risk=named))
        quiet_s, lasted_s = ((number - since) / self.rate_hz for since in (event.disturbed, event.restarted))
        if event.judged and quiet_s >= QUIET_S and lasted_s >= (self.model.card.coverage.duration_s or LEAST_EVENT_S):
            reports.append(self._close(event, "the grid is quiet"))
        return reports

    def _open(self, number: int, frames: Floats, limits: Floats) -> Event:
        self.events += 1
        before = cut_window(frames, self.rate_hz, len(frames) - 1)[:, 0]
        aftermath = Aftermath(self.rate_hz, before, self.model.card.coverage.angle_limit_deg, self.model.looks[-1])
        late = max(window_frames(self.rate_hz, latest_trigger(self.model.looks)), lookback(self.rate_hz))
        began_earlier = was_moving(frames[-self._kept : -1 - late], self.rate_hz, limits)
        self.event = Event(self.events, number, aftermath, number, number, began_earlier)
        return self.event

    def _tell(self, event: Event, finding: Finding) -> list[Report]:
        """Report what the network finds, if that is news. An early look that is not sure is none."""
        if (event.second or event.began_earlier) and finding.verdict == Verdict.STABLE:
            reason = Doubt.SECOND_EVENT if event.second else Doubt.BEGAN_EARLIER
            finding = replace(finding, verdict=Verdict.UNCERTAIN, reason=reason.value)
        unsure = finding.verdict == Verdict.UNCERTAIN and not event.judged and event.verdict != Verdict.STABLE
        if unsure or event.verdict == Verdict.UNSTABLE or (event.told and finding.verdict == event.verdict):
            return []
        event.told = True
        return self._verdict(event, finding)

    def _raise(self, event: Event, finding: Finding) -> list[Report]:
        """Report a finding of the rules, if it raises the level."""
        level, current = LEVELS.index(finding.verdict), -1 if event.verdict is None else LEVELS.index(event.verdict)
        is_news = level > current
        if finding.reason == SECOND_EVENT:
            event.restarted = self._newest or 0
            is_news, event.second = level >= current and not event.second, True
        return self._verdict(event, finding) if is_news else []

    def _verdict(self, event: Event, finding: Finding) -> list[Report]:
        event.verdict = finding.verdict
        return [self._report("verdict", event, **vars(finding), model=self._digest)]

    def _close(self, event: Event, cause: str) -> Report:
        self.event = None
        return self._report("event_end", event, verdict=event.verdict, cause=cause)

    def _report(self, kind: str, event: Event, **facts: Any) -> Report:
        """Times count from the last frame before the event."""
        began_s, after_s = (event.onset - 1) / self.rate_hz, ((self._newest or 0) - event.onset + 1) / self.rate_hz
        return {"type": kind, "event": event.number, "time_s": round(began_s, 6), "after_s": round(after_s, 4)} | facts


def assess_record(model: Model, record: Record) -> Report:
    """Stream a recording. Gives the gravest verdict that an event ends with, and under `verdicts` every finding."""
    require_post_fault(model)
    covered, rate_hz = model.card.coverage, record.rate_hz
    if not set(record.buses) & set(covered.pmu_buses):
        raise InputError(f"{record.path}: measures none of the model's buses, such as {covered.pmu_buses[0]}")
    if record.nominal_hz not in (None, covered.frequency_hz):
        raise InputError(f"{record.path}: is of {record.nominal_hz:g} Hz, and the model of {covered.frequency_hz:g} Hz")
    frames = record.at(covered.pmu_buses)
    assessor = Assessor(model, rate_hz, recorded_noise(frames, rate_hz))
    # A recording may begin just before its event. It is taken to have been steady until then.
    reports = [r for k in range(-window_frames(rate_hz), len(frames)) for r in assessor.push(k, frames[max(k, 0)])]
    verdicts = [
        report | {"time_s": round(report["time_s"] + record.start_s, 6)}
        for report in reports + assessor.interrupt()
        if report["type"] == "verdict"
    ]
    nothing = vars(Finding(Verdict.UNCERTAIN, "no event is seen"))
    standing = {report["event"]: report for report in verdicts}
    return gravest([*standing.values()] or [nothing]) | {"verdicts": verdicts}


def gravest(reports: list[Report]) -> Report:
    """The first at the highest level."""
    return max(reports, key=lambda report: LEVELS.index(report["verdict"]))
