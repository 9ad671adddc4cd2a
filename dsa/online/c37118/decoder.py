"""From data frames to measurements at a model's buses, as a configuration frame and the channel map say."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.grids.readers.table import column_name
from dsa.online.c37118.frames import PHASOR_STEP, VOLTAGE_PHASOR, Frame, FrameError
from dsa.pmu.channels import PER_UNIT_PHASOR, Channel
from dsa.pmu.onset import HIGHEST_RATE_HZ, LOWEST_RATE_HZ
from dsa.pmu.window import VOLTAGE

BAD_STATUS = 0xF000  # a PMU error, test mode or absent data; lost synchronisation; sorted by arrival
CHANGE_PENDING = 0x0400
CLOCK_FAILED = 0x0F
ABSENT = -0x8000  # in an integer field


class Source(NamedTuple):
    """Where one bus's values lie in a data frame, and how they are written."""

    column: int
    status_at: int
    phasor_at: int
    frequency_at: int
    float_phasors: bool
    float_frequency: bool
    polar: bool
    to_pu: float


class Decoder:
    """A frame's layout is worked out once, so that a data frame of hundreds of PMUs takes a few array operations."""

    def __init__(self, configuration: Any, channels: Sequence[Channel] | None, buses: Sequence[int]) -> None:
        stations = configuration.stations
        self.rate_hz, self._time_base = configuration.rate, configuration.time_base
        if not self._time_base or not stations:
            raise FrameError("the configuration has no time base, or no station")
        if not LOWEST_RATE_HZ <= self.rate_hz <= HIGHEST_RATE_HZ:
            raise InputError(f"the stream's rate is {self.rate_hz}, not {LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ} a second")
        starts = np.cumsum([0, *map(_block_bytes, stations)]).tolist()
        self._size, self._pmus = starts[-1], len(buses)
        self._status_at = np.array(starts[:-1])
        self.stations = [""] * len(buses)  # the name of each bus's station; empty where the stream has none
        self.unmatched: list[str] = []  # sentences
        columns, sources = {bus: column for column, bus in enumerate(buses)}, []
        for channel, position in self._matches(stations, channels):
            station, column = stations[position], columns.get(channel.bus or 0)
            if column is None:
                continue
            if self.stations[column]:
                raise InputError(f"{channel.place}: bus {channel.bus} is measured twice")
            self.stations[column] = station.name or str(station.id_code)
            self.nominal_hz = 50.0 if station.nominal.fifty_hz else 60.0
            sources.append(_source(station, channel, column, starts[position]))
        if not sources:
            names = ", ".join(repr(station.name) for station in stations[:5])
            raise InputError(f"none of the stream's stations ({names}) maps to a bus of the model. See `channels=`")
        self._sources: Any = Source._make(map(np.array, zip(*sources, strict=True)))  # one array per field

    def decode(self, frame: Frame) -> tuple[int, Floats]:
        """The frame's number since 1970, and [channel, PMU] with NaN for whatever is absent or flagged."""
        head, at = frame.head, self._sources
        if len(frame.body) != self._size:
            raise FrameError(f"a data frame holds {len(frame.body)} bytes, and the configuration says {self._size}")
        floats, signed, unsigned = (_at_every_byte(frame.body, kind) for kind in (">f4", ">i2", ">u2"))
        with np.errstate(all="ignore"):
            first, second, hertz = floats[at.phasor_at], floats[at.phasor_at + 4], floats[at.frequency_at]
            if not at.float_phasors.all():
                whole = np.where(at.polar, unsigned[at.phasor_at], _present(signed[at.phasor_at]))
                first = np.where(at.float_phasors, first, whole)
                whole = _present(signed[at.phasor_at + 2]) * np.where(at.polar, 1e-4, 1)
                second = np.where(at.float_phasors, second, whole)
            if not at.float_frequency.all():
                hertz = np.where(at.float_frequency, hertz, self.nominal_hz + _present(signed[at.frequency_at]) / 1e3)
            if not at.polar.all():
                first, second = np.where(
                    at.polar, [first, second], [np.hypot(first, second), np.arctan2(second, first)]
                )
            found = np.array([first * at.to_pu, np.degrees(second), hertz], np.float32)
            good = (abs(found) < 1e6).all(axis=0) & (unsigned[at.status_at] & BAD_STATUS == 0)
        values = np.full((3, self._pmus), np.nan, np.float32)
        if head.time_quality & CLOCK_FAILED != CLOCK_FAILED:
            values[:, at.column] = np.where(good, found, np.nan)
        return head.second * self.rate_hz + round(head.fraction * self.rate_hz / self._time_base), values

    def change_pending(self, frame: Frame) -> bool:
        """Whether a station announces a new configuration, in a frame that `decode` took."""
        return bool((_at_every_byte(frame.body, ">u2")[self._status_at] & CHANGE_PENDING).any())

    def _matches(self, stations: Sequence[Any], channels: Sequence[Channel] | None) -> list[tuple[Channel, int]]:
        """Each mapped channel with its station's position. A station is known by its name, or else by its id code."""
        if channels is None:
            return [
                (Channel("the stream", column_name(PER_UNIT_PHASOR), int(named[1]), unit="pu"), position)
                for position, station in enumerate(stations)
                if (named := re.fullmatch(r"BUS (-?\d+)", station.name)) and PER_UNIT_PHASOR in station.phasor_names
            ]
        by_name: dict[str, list[int]] = {}
        for position, station in enumerate(stations):
            for key in {column_name(station.name), str(station.id_code), ""}:
                by_name.setdefault(key, []).append(position)
        matches = []
        for channel in channels:
            found = [k for k in by_name.get(channel.station, []) if _phasors(stations[k], channel)]
            if sum(len(_phasors(stations[k], channel)) for k in found) > 1:
                raise InputError(f"{channel.place}: several voltage phasors fit. Name both its station and its channel")
            if not found:
                self.unmatched.append(f"{channel.place}: the stream has no such voltage phasor")
            matches += [(channel, position) for position in found]
        return matches


def _phasors(station: Any, channel: Channel) -> list[int]:
    pairs = enumerate(zip(station.phasor_names, station.phasor_units, strict=True))
    return [k for k, (name, unit) in pairs if unit.kind == VOLTAGE_PHASOR and channel.name in ("", column_name(name))]


def _source(station: Any, channel: Channel, column: int, start: int) -> Source:
    form, phasor = station.format, _phasors(station, channel)[0]
    quantity, to_pu = channel.meaning("" if channel.unit else "V")  # the standard's unit
    if quantity != VOLTAGE:
        raise InputError(f"{channel.place}: a stream's map lists voltage phasors only")
    width = 8 if form.float_phasors else 4
    to_pu *= 1 if form.float_phasors else station.phasor_units[phasor].scale * PHASOR_STEP
    places = start, start + 2 + width * phasor, start + 2 + width * station.phasor_count
    return Source(column, *places, form.float_phasors, form.float_frequency, form.polar, to_pu)


def _block_bytes(station: Any) -> int:
    """Status, phasors, frequency and its rate of change, analogs and digital words."""
    form = station.format
    phasors = station.phasor_count * (4 << form.float_phasors)
    analogs = station.analog_count * (2 << form.float_analogs)
    return 2 + phasors + (4 << form.float_frequency) + analogs + 2 * station.digital_count


def _at_every_byte(body: bytes, kind: str) -> Floats:
    """The number that starts at each byte. Padding lets a float be read, and discarded, where an integer lies."""
    return np.ndarray(len(body), kind, body + bytes(4), strides=(1,))


def _present(counts: Floats) -> Floats:
    return np.where(counts == ABSENT, np.nan, counts)
