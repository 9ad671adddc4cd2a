"""Recorded or vendor-simulated events, from COMTRADE, CSV, .xlsx and Parquet files of phasor measurements."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import comtrade
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dsa.arrays import Floats, wrapped_deg
from dsa.errors import InputError
from dsa.grids.readers.files import read_bytes
from dsa.grids.readers.sheets import TABLE_SUFFIXES
from dsa.grids.readers.table import Row, column_name, read_table, require_one_decimal_mark
from dsa.pmu.channels import TIME, Channel, self_described
from dsa.pmu.onset import LOWEST_RATE_HZ
from dsa.pmu.window import ANGLE, FREQUENCY, VOLTAGE, implausible
from dsa.sim.results import PMU_RATE_HZ

MOST_MB = 100
MOST_VALUES = 20_000_000
TIMES = ("time_s", "time_ms", "timestamp")
BLANKS = ("nan", "na", "n/a", "#n/a", "null")
JITTER = 0.3  # of a frame interval, by which a rounded time stamp may be off
DEAD_PU = 0.1


@dataclass(frozen=True, eq=False)
class Record:
    path: Path
    buses: list[int]
    frames: Floats  # [frame, channel, PMU], as dsa.pmu.onset takes them
    rate_hz: float
    start_s: float  # on the file's own clock
    nominal_hz: float | None

    def at(self, buses: Sequence[int]) -> Floats:
        """The frames of these buses, with NaN for those that were not recorded."""
        columns = pd.Index(self.buses).get_indexer(buses)
        return np.ascontiguousarray(np.where(columns >= 0, self.frames[:, :, columns], np.nan), np.float32)


class Columns(NamedTuple):
    """A file's mapped channels, each with its values and the unit that the file states."""

    series: list[tuple[Channel, Floats, str]]
    time_s: Floats | None = None  # if the format has a clock of its own
    nominal_hz: float | None = None


def read_record(path: Path, channels: Sequence[Channel] | None = None) -> Record:
    reader = {".cfg": _comtrade, ".cff": _comtrade, ".parquet": _parquet}
    reader |= dict.fromkeys(TABLE_SUFFIXES, _table)
    if path.suffix.lower() not in reader:
        raise InputError(f"{path}: a recording is COMTRADE (.cfg or .cff), .csv, .xlsx or .parquet")
    series, time_s, nominal_hz = reader[path.suffix.lower()](path, channels)
    measured: dict[tuple[int, int], Floats] = {}
    for channel, values, stated in series:
        quantity, factor = channel.meaning(stated)
        if quantity == TIME:
            time_s = values * factor
        elif (key := (channel.bus or 0, quantity)) in measured:
            raise InputError(f"{channel.place}: {channel.name} measures what another channel of bus {channel.bus} does")
        else:
            measured[key] = np.where(np.isfinite(values), values * factor, np.nan)
    buses = sorted({bus for bus, _ in measured})
    lacking = [bus for bus in buses if not {(bus, VOLTAGE), (bus, ANGLE)} <= measured.keys()]
    if lacking or not buses:
        raise InputError(
            f"{path}: {f'bus {lacking[0]} lacks' if lacking else 'has no bus with'} a voltage magnitude and an angle. "
            "Name columns like v_pu:30 and angle_deg:30, or give `channels=`. Waveforms and rotor angles are not read"
        )
    if time_s is None:
        raise InputError(f"{path}: has no time column: {', '.join(TIMES)}, or one with a unit of time in `channels=`")
    blank = np.full(len(time_s), np.nan)
    values = np.array([[measured.get((bus, quantity), blank) for bus in buses] for quantity in range(3)])
    frames, rate_hz = _evenly_spaced(path, time_s, values.transpose(2, 0, 1))
    _check_voltages(path, buses, frames)
    for column in [k for k, bus in enumerate(buses) if (bus, FREQUENCY) not in measured]:
        angle = frames[:, ANGLE, column]
        hertz = wrapped_deg(np.diff(angle)) * rate_hz / 360
        frames[:, FREQUENCY, column] = np.r_[0, hertz]
    frames[:, ANGLE] = wrapped_deg(frames[:, ANGLE])
    return Record(path, buses, frames.astype(np.float32, order="C"), rate_hz, float(np.nanmin(time_s)), nominal_hz)


def _evenly_spaced(path: Path, time_s: Floats, values: Floats) -> tuple[Floats, float]:
    """PMU frames keep their rate and their gaps. A simulator's fine or uneven steps are interpolated."""
    if not np.isfinite(time_s).all():
        raise InputError(f"{path}: sample {np.argmin(np.isfinite(time_s)) + 1} has no time")
    time_s, first = np.unique(time_s, return_index=True)  # of two rows at a switching instant, the one before it
    if len(time_s) < 3:
        raise InputError(f"{path}: has only {len(time_s)} different times")
    time_s, values, gaps_s = time_s - time_s[0], values[first], np.diff(time_s)
    if np.median(gaps_s) > 1.05 / LOWEST_RATE_HZ:
        raise InputError(f"{path}: has a sample every {np.median(gaps_s):.3g} s; {LOWEST_RATE_HZ} a second are needed")
    if time_s[-1] * PMU_RATE_HZ * values[0].size > MOST_VALUES:
        raise InputError(f"{path}: spans {time_s[-1]:,.0f} s, which is over the limit of {MOST_VALUES:,} values")
    usual_s = gaps_s[gaps_s <= 1.5 * np.median(gaps_s)].mean()
    for rate_hz in sorted(range(LOWEST_RATE_HZ, PMU_RATE_HZ + 1), key=lambda rate: abs(rate - 1 / usual_s))[:3]:
        numbers = np.rint(time_s * rate_hz).astype(int)
        if abs(time_s * rate_hz - numbers).max() < JITTER and np.median(np.diff(numbers)) == 1:
            frames = np.full((numbers[-1] + 1, *values.shape[1:]), np.nan)
            frames[numbers] = values
            return frames, float(rate_hz)
    rate_hz = min(PMU_RATE_HZ, max(round(1 / usual_s), LOWEST_RATE_HZ))
    wanted_s = np.arange(int(time_s[-1] * rate_hz + 1e-3) + 1) / rate_hz
    early = (np.searchsorted(time_s, wanted_s + 1e-6) - 1).clip(0, len(gaps_s) - 1)
    change = values[early + 1] - values[early]
    change[:, ANGLE] = wrapped_deg(change[:, ANGLE])
    frames = values[early] + change * ((wanted_s - time_s[early]) / gaps_s[early])[:, None, None]
    frames[gaps_s[early] > 1.05 / LOWEST_RATE_HZ] = np.nan
    return frames, float(rate_hz)


def _check_voltages(path: Path, buses: list[int], frames: Floats) -> None:
    """A wrong base must not pass for a weak grid."""
    volts = frames[:, VOLTAGE]
    first_pu = volts[np.isfinite(volts).argmax(axis=0), np.arange(len(buses))]
    odd = implausible(first_pu)
    for column in np.flatnonzero(odd if odd.all() else odd & (abs(first_pu) > DEAD_PU)):
        raise InputError(
            f"{path}: bus {buses[column]} starts at {first_pu[column]:.3g} pu. The recording must begin before the "
            "event, and base_kv must be what the channel reads at 1 pu: the nominal kV / √3 for a phase to neutral"
        )


def _mapped(path: Path, names: list[str], channels: Sequence[Channel] | None) -> list[Channel]:
    """The map's channels that the file has. Its time column may name itself."""
    found = [channel for channel in self_described(str(path), names) if channels is None or channel.bus is None]
    found += [channel for channel in channels or () if channel.name in names]
    if twice := [channel.name for channel in found if names.count(channel.name) > 1]:
        raise InputError(f"{path}: the channel {twice[0]} is there twice")
    return found


def _table(path: Path, channels: Sequence[Channel] | None) -> Columns:
    likely = [*TIMES, *(channel.name for channel in channels or ())]
    clocks = [*TIMES, *(channel.name for channel in channels or () if channel.bus is None)]
    rows = read_table(path, (), None, likely=likely, could_be_data=lambda row: _could_be_frame(row, clocks))
    names = list(dict.fromkeys(name for row in rows for name in row.cells))

    def number(row: Row, name: str) -> float | None:
        return None if row.cells.get(name, "").lower() in BLANKS else row.number(name)

    mapped = _mapped(path, names, channels)
    series = [(c, np.array([number(row, c.name) for row in rows], float), "") for c in mapped]
    require_one_decimal_mark(rows, [channel.name for channel in mapped])
    return Columns(
        series, _seconds(path, [row.cells.get("timestamp") for row in rows]) if "timestamp" in names else None
    )


def _could_be_frame(row: Row, clocks: list[str]) -> bool:
    """A title may hold numbers, as "Rate,30" does, but not beside a time."""
    has_time = any(row.has_number(name) or re.match(r"\d{4}-\d", row.cells.get(name, "")) for name in clocks)
    return has_time and any(row.has_number(name) for name in row.cells if name not in clocks)


def _parquet(path: Path, channels: Sequence[Channel] | None) -> Columns:
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path, MOST_MB)))
        _check_size(path, file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
        names = [column_name(name) for name in table.column_names]
        mapped = _mapped(path, names, channels)
        series = [(c, table[names.index(c.name)].cast(pa.float64()).to_numpy(), "") for c in mapped]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: is not a Parquet table of numbers: {error}") from None
    stamps = table[names.index("timestamp")].cast(pa.string()).to_pylist() if "timestamp" in names else None
    return Columns(series, stamps and _seconds(path, stamps))


def _seconds(path: Path, stamps: list[str | None]) -> Floats:
    times = pd.to_datetime(pd.Series(stamps), format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        bad = stamps[int(times.isna().argmax())]
        raise InputError(f"{path}: the timestamp {bad!r} is not like 2024-05-31T12:00:00.033")
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _comtrade(path: Path, channels: Sequence[Channel] | None) -> Columns:
    options = {"use_numpy_arrays": True, "use_double_precision": True, "ignore_warnings": True}
    text = read_bytes(path, MOST_MB).decode("utf-8-sig", errors="replace")
    try:
        # The library allocates whatever the header claims, so that is read first.
        lines = text.splitlines()[path.suffix.lower() == ".cff" :]
        if max(int(count.strip().rstrip("AaDd")) for count in lines[1].split(",")) > len(lines):
            raise ValueError("it lists fewer channels than it counts")
        (header := comtrade.Cfg(**options)).read("\n".join(lines))
        _check_size(path, header.sample_rates[-1][1] * (header.analog_count + header.status_count + 1))
        recorded = comtrade.Comtrade(**options).load(str(path), encoding="latin-1")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    except (comtrade.ComtradeError, ValueError, IndexError, TypeError, OverflowError, struct.error) as error:
        raise InputError(f"{path}: is not valid COMTRADE: {error}") from None
    time_s = np.asarray(recorded.time)
    if len(time_s) > 1 and time_s[-1] <= time_s[0]:  # the library leaves zeros
        raise InputError(f"{path}: its data end before the {len(time_s):,} samples that it announces")
    names, series = [column_name(analog.name) for analog in header.analog_channels], []
    for channel in _mapped(path, names, channels):
        analog, values = header.analog_channels[position := names.index(channel.name)], recorded.analog[position]
        secondary = analog.pors.strip().upper() == "S" and channel.meaning(analog.uu)[0] == VOLTAGE
        if secondary and not analog.primary * analog.secondary > 0:
            raise InputError(f"{path}: {analog.name} holds secondary values, and no transformer ratio")
        series.append((channel, values * (analog.primary / analog.secondary if secondary else 1), analog.uu))
    return Columns(series, time_s, header.frequency or None)


def _check_size(path: Path, values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(f"{path}: holds {values:,} values, and the limit is {MOST_VALUES:,}")
