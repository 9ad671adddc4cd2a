"""Contingencies as users give them in Python. Each becomes rows of a list, and so meets the same checks as a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dsa.errors import InputError
from dsa.grids.events import Contingency
from dsa.grids.grid import Grid
from dsa.grids.lists import MAX_NAME_LENGTH, contingencies_in, read_contingencies


@dataclass(frozen=True)
class Disturbance:
    """One contingency, of no grid in particular. Add two to have both happen in one run."""

    name: str
    rows: tuple[dict[str, Any], ...]

    def __add__(self, other: "Disturbance") -> "Disturbance":
        return Disturbance(f"{self.name}, {other.name}"[:MAX_NAME_LENGTH], self.rows + other.rows)

    def named(self, name: str) -> "Disturbance":
        return Disturbance(name, self.rows)


Listed: TypeAlias = Disturbance | Iterable[Disturbance] | pd.DataFrame | str | Path


def fault(
    bus: int | None = None,
    *,
    duration_s: float,
    trip: Sequence[int] = (),
    circuit: str | int | None = None,
    location: float | None = None,
    trip_unit: str | int | None = None,
    x_pu: float | None = None,
    time_s: float = 0.0,
) -> Disturbance:
    """A three-phase fault at `bus`, or `location` (0 to 1) of the way along the line `trip`. By default it is solid.

    The branch between the buses `trip`, and the unit `trip_unit` ("BUS:ID"), trip as it clears.
    """
    if bus is None and location is None:
        raise InputError("a fault needs a bus, or a location along the line that it trips")
    row = {"fault_bus": bus, "duration_s": duration_s, "fault_x_pu": x_pu, "location": location, "time_s": time_s}
    place = f"bus {bus}" if location is None else f"{location} of the line"
    words, cells = _trips(trip, circuit, trip_unit)
    return _named([f"{duration_s:g} s fault at {place}", *[f"through {x_pu} pu"] * bool(x_pu), *words], row | cells)


def trip(
    branch: Sequence[int] = (),
    *,
    circuit: str | int | None = None,
    unit: str | int | None = None,
    load: int | None = None,
    time_s: float = 0.0,
) -> Disturbance:
    """The loss, with no fault, of a branch (by its two or three buses), of a unit, or of the `load` at a bus."""
    words, cells = _trips(branch, circuit, unit)
    words += [f"trip load {load}"] * (load is not None)
    if not words:
        raise InputError("a trip needs a branch, a unit or a load")
    return _named(words, cells | {"trip_load": load, "time_s": time_s})


def contingencies_of(listed: Listed | None, grid: Grid) -> list[Contingency]:
    if listed is None:
        return []
    if isinstance(listed, str | Path):
        return read_contingencies(listed, grid)
    if isinstance(listed, pd.DataFrame):
        return contingencies_in(listed, grid)
    each = [listed] if isinstance(listed, Disturbance) else list(listed)
    if not all(isinstance(one, Disturbance) for one in each):
        raise InputError("contingencies are a file, a DataFrame with its columns, or made by dsa.fault and dsa.trip")
    if (repeated := (names := pd.Series([one.name for one in each])).duplicated()).any():
        raise InputError(f"two contingencies are named {names[repeated].iloc[0]!r}: tell them apart with .named()")
    rows = [row | {"name": one.name} for one in each for row in one.rows]
    return contingencies_in(pd.DataFrame(rows, [row["name"] for row in rows], dtype=object), grid)


def _trips(
    branch: Sequence[int], circuit: str | int | None, unit: str | int | None
) -> tuple[list[str], dict[str, Any]]:
    """In words, and as cells."""
    if isinstance(branch, str | int) or len(branch) not in (0, 2, 3):
        raise InputError(f"a branch is given by its buses, such as (16, 17), and not as {branch!r}")
    ends = dict(zip(("trip_from", "trip_to", "trip_third"), branch, strict=False))
    line = "-".join(map(str, branch)) + ("" if circuit is None else f":{circuit}")
    words = [f"trip {line}"] * bool(ends) + [f"trip unit {unit}"] * (unit is not None)
    return words, ends | {"trip_circuit": circuit, "trip_generator": unit}


def _named(words: list[str], row: dict[str, Any]) -> Disturbance:
    later = [f"at {row['time_s']:g} s"] * bool(row["time_s"])
    return Disturbance(" ".join(words + later)[:MAX_NAME_LENGTH], (row,))
