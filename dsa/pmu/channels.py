"""The channel map: which bus a channel measures, and in what unit. A unit is never guessed."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from dsa.errors import InputError
from dsa.grids.readers.table import Row, column_name, read_table
from dsa.pmu.window import ANGLE, FREQUENCY, VOLTAGE

TIME = -1
# What each unit measures, and its size in pu or kV, degrees, hertz or seconds.
UNITS = {
    "pu": (VOLTAGE, 1.0),
    "kv": (VOLTAGE, 1.0),
    "v": (VOLTAGE, 1e-3),
    "deg": (ANGLE, 1.0),
    "rad": (ANGLE, math.degrees(1)),
    "hz": (FREQUENCY, 1.0),
    "mhz": (FREQUENCY, 1e-3),
    "s": (TIME, 1.0),
    "ms": (TIME, 1e-3),
}
SPELLINGS = {
    "p_u": "pu",
    "volt": "v",
    "volts": "v",
    "degree": "deg",
    "degrees": "deg",
    "radian": "rad",
    "radians": "rad",
}
PER_UNIT_PHASOR = "V_PU"  # with a station named "BUS 30", a phasor of this name needs no map
_SELF_DESCRIBED = re.compile(r"(?:v_(pu)|angle_(deg|rad)|frequency_(?:deviation_)?(hz))_(\d+)|time_(s|ms)")


@dataclass(frozen=True)
class Channel:
    """One row of a map. Names are as `column_name` gives them, and empty where the map leaves them out."""

    place: str  # for messages
    name: str
    bus: int | None
    station: str = ""
    unit: str = ""
    base_kv: float | None = None  # what the channel reads at 1 pu

    def meaning(self, stated: str = "") -> tuple[int, float]:
        """What it measures, and the factor to pu, degrees, hertz or seconds. `stated` is the data's own unit."""
        stated = unit_name(stated)
        if self.unit and stated in UNITS and stated != self.unit:
            raise InputError(f"{self.place}: the unit is {self.unit} here, but the data says {stated}")
        if (unit := self.unit or stated) not in UNITS:
            raise InputError(f"{self.place}: {self.name} has no known unit. Give one of {', '.join(UNITS)} under unit")
        quantity, factor = UNITS[unit]
        if self.bus is None and quantity != TIME:
            raise InputError(f"{self.place}: the bus is missing")
        if quantity != VOLTAGE or unit == "pu":
            return quantity, factor
        if self.base_kv is None:
            raise InputError(f"{self.place}: a voltage in volts needs base_kv, the kV that it reads at 1 pu")
        return quantity, factor / self.base_kv


def unit_name(text: str) -> str:
    name = "deg" if text.strip() == "°" else column_name(text)
    return SPELLINGS.get(name, name)


def read_channels(path: Path) -> list[Channel]:
    channels = []
    for row in read_table(path, ["bus"], None, likely=["station", "channel", "unit"], could_be_data=_could_be_channel):
        station, name = (column_name(row.cells.get(column, "")) for column in ("station", "channel"))
        unit = unit_name(row.cells.get("unit", ""))
        if not station and not name:
            raise row.error("names neither a station nor a channel")
        if "unit" in row.cells and unit not in UNITS:
            raise row.error(f"the unit {row.cells['unit']!r} is not one of {', '.join(UNITS)}")
        channels.append(Channel(row.place, name, row.integer("bus"), station, unit, row.number("base_kv", 0.01, 2000)))
    return channels


def _could_be_channel(row: Row) -> bool:
    return row.has_number("bus") or unit_name(row.cells.get("unit", "")) in UNITS


def self_described(place: str, names: list[str]) -> list[Channel]:
    """The map of a recording whose columns are named like `v_pu:30`."""
    matches = filter(None, map(_SELF_DESCRIBED.fullmatch, names))
    return [Channel(place, m[0], int(m[4]) if m[4] else None, unit=m[1] or m[2] or m[3] or m[5]) for m in matches]
