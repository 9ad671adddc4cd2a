"""What a labeller left in a call's folder. Whatever is not plainly an answer is none."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path

import numpy as np

from dsa.arrays import Floats, wrapped_deg
from dsa.data.labeller.questions import LIST, Question
from dsa.errors import InputError
from dsa.grids.events import BusFault, LineFault
from dsa.grids.readers.table import Row, read_table
from dsa.pmu.first_event import first_event
from dsa.pmu.onset import cut_window, window_frames
from dsa.pmu.records import Record, read_record
from dsa.pmu.window import ANGLE, LIVE_PU, VOLTAGE
from dsa.sim.results import Status
from dsa.sim.settling import SPAN_SHARE

LABELS = "labels.csv"
RECORDINGS = (".csv", ".parquet", ".cfg", ".cff")
SLACK_S = 0.5  # by which a recording may seem short of the run, since a mild event shows late
QUIET_DEG, SHRINKING = 1.0, 0.9  # late swings must be under the first, or this share of the earlier ones


@dataclass(frozen=True, eq=False)
class Answer:
    status: Status
    reason: str = ""  # why it failed
    window: Floats | None = None  # cut from a recording
    separation_s: float = nan
    given: bool = True  # if not, the labeller is at fault, and the case may be asked again


@dataclass(frozen=True)
class Call:
    """One folder."""

    path: Path

    @property
    def names(self) -> list[str]:
        """Of the contingencies that it asks for."""
        return list(dict.fromkeys(row.cells.get("name", "") for row in read_table(self.path / LIST, ["name"], None)))

    @property
    def has_replies(self) -> bool:
        return LABELS in (files := self._files()) or any(_recording(files, name) for name in self.names)

    @property
    def runs(self) -> int:
        """How many of its contingencies have a label or a recording."""
        files, labels = self._files(), {}
        with suppress(InputError):
            labels = _labels(files)
        return sum(name in labels or bool(_recording(files, name)) for name in self.names)

    def read(self, question: Question, names: Iterable[str]) -> tuple[dict[str, Answer], dict[str, str]]:
        """The answers to those of `names` that have one, and what is wrong with any other reply."""
        files, answers, faults = self._files(), {}, {}
        try:
            labels = _labels(files)
        except InputError as error:
            labels, faults = {}, dict.fromkeys(names, str(error))
        for name in names:
            label = None
            try:
                label = _label(labels[name]) if name in labels else None
                file = None if label and label.status == Status.FAILED else _recording(files, name)
                answer = _recorded(read_record(file), question, name, label) if file else label
            except InputError as error:
                answer, faults[name] = label, str(error)
            if answer:
                answers[name] = answer
        return answers, faults

    def _files(self) -> dict[str, Path]:
        return {file.name.lower(): file for file in self.path.iterdir()}


def _recording(files: dict[str, Path], name: str) -> Path | None:
    return next((files[name + suffix] for suffix in RECORDINGS if name + suffix in files), None)


def _labels(files: dict[str, Path]) -> dict[str, list[Row]]:
    """The rows of each name."""
    if LABELS not in files:
        return {}
    rows: dict[str, list[Row]] = {}
    for row in read_table(files[LABELS], ["name", "status"], None, could_be_data=lambda row: bool(_status(row))):
        rows.setdefault(row.cells.get("name", "").lower().removesuffix(".csv"), []).append(row)
    return rows


def _status(row: Row) -> Status | None:
    return Status.__members__.get(row.cells.get("status", "").upper())


def _label(rows: list[Row]) -> Answer:
    row = rows[-1]
    if len(set(map(_status, rows))) > 1:
        raise row.error("this name has another status above")
    if not (status := _status(row)):
        raise row.error(f"the status {row.cells.get('status', '')!r:.40} is not stable, unstable or failed")
    cause = row.cells.get("reason", f"see {row.place}")
    return Answer(status, f"the labeller could not run it: {cause:.200}" if status == Status.FAILED else "")


def _recorded(record: Record, question: Question, name: str, label: Answer | None) -> Answer:
    """With no label, only a whole recording of a grid that comes to rest is stable."""
    settings, frames, rate_hz = question.settings, record.frames, record.rate_hz
    event, recorded_s = first_event(record, settings.angle_limit_deg), (len(frames) - 1) / rate_hz
    after_s = recorded_s - (event.onset - 1) / rate_hz
    first_s = min(e.start_s if isinstance(e, BusFault | LineFault) else e.time_s for e in question.events[name])
    is_whole = after_s + first_s + SLACK_S >= settings.longest_s
    if label:
        answer = label
    elif event.status == Status.UNSTABLE:
        answer = Answer(Status.UNSTABLE)
    elif not is_whole:
        raise InputError(f"{record.path}: ends {after_s:.2f} s after its event, in a run of {settings.longest_s:g} s")
    elif silent := set(question.buses) - event.reporting:
        raise InputError(f"{record.path}: bus {min(silent)} is not measured throughout, so a pole slip could go unseen")
    elif event.status == Status.STABLE and _comes_to_rest(frames[event.onset :]):
        answer = Answer(Status.STABLE)
    else:  # another run would record the same
        answer = Answer(Status.FAILED, f"{record.path} does not show whether it was stable: say so in {LABELS}")
    if answer.status == Status.UNSTABLE:
        answer = replace(answer, separation_s=first_s + event.separation_s)
    if is_whole or len(frames) >= event.onset + window_frames(rate_hz, settings.window_frames):
        window = cut_window(record.at(question.buses), rate_hz, event.onset, settings.window_frames)
        answer = replace(answer, window=window) if np.isfinite(window).any() else answer
    return answer


def _comes_to_rest(frames: Floats) -> bool:
    """No bus swings or drifts against the others as widely at the end as it did before."""
    span = int(SPAN_SHARE * len(frames))
    frames = frames[-2 * span :]
    steps = wrapped_deg(np.diff(frames[:, ANGLE], axis=0))
    steps = np.ma.masked_invalid(np.where(frames[1:, VOLTAGE] > LIVE_PU, steps, np.nan))
    swing_deg = (steps - steps.mean(axis=1, keepdims=True)).filled(0).cumsum(axis=0)
    earlier, late = np.ptp(swing_deg[:span], axis=0), np.ptp(swing_deg[span:], axis=0)
    return bool((late < np.maximum(QUIET_DEG, SHRINKING * earlier)).all())
