"""Finding the equipment that a row of a user's table names."""

import re

from dsa.grids.grid import Grid
from dsa.grids.readers.table import Row


class Equipment:
    """A grid's equipment by the numbers and ids that users know."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        numbers = grid.buses.number.tolist()
        self._buses = {number: bus for bus, number in enumerate(numbers)}
        self._units: dict[int, dict[str, int]] = {}
        for generator, name in enumerate(grid.generator_names):
            number, unit_id = name.split(":", 1)
            self._units.setdefault(int(number), {})[unit_id] = generator
        branches = grid.branches
        self.ends = [(numbers[i], numbers[j]) for i, j in zip(branches.from_bus, branches.to_bus, strict=True)]
        self._between: dict[frozenset[int], list[list[int]]] = {}
        legs: dict[int, list[int]] = {}
        for branch, (start, end) in enumerate(self.ends):
            self._between.setdefault(frozenset((start, end)), []).append([branch])
            if end < 0:
                legs.setdefault(end, []).append(branch)
        # The windings of each three-winding transformer, by any one of them.
        self.windings = {branch: group for group in legs.values() if len(group) > 1 for branch in group}
        for group in (group for group in legs.values() if len(group) > 1):
            self._between.setdefault(frozenset(self.ends[branch][0] for branch in group), []).append(group)

    def bus(self, row: Row, column: str) -> int:
        number = row.integer(column)
        if number is None:
            raise row.error(f"{column} is empty")
        if number not in self._buses:
            raise row.error(f"{column} {number} is an unknown bus: {self.grid.name} has no such bus in service")
        return self._buses[number]

    def load(self, row: Row, column: str) -> int:
        bus = self.bus(row, column)
        if not self.grid.buses.load[bus]:
            raise row.error(f"{column} {row.cells[column]}: there is no load at that bus")
        return bus

    def branches(self, row: Row, bus_columns: list[str], circuit_column: str) -> list[int]:
        """The branch between two buses, named from either end, or the windings that join three."""
        numbers = [int(self.grid.buses.number[self.bus(row, column)]) for column in bus_columns]
        between = f"between buses {' and '.join(map(str, numbers))}"
        found = self._between.get(frozenset(numbers), []) if len(set(numbers)) == len(numbers) else []
        if not found:
            hint = "; a three-winding transformer needs trip_third" if self.windings and len(numbers) == 2 else ""
            raise row.error(f"there is no branch {between}{hint}")
        circuits = [str(self.grid.branches.circuit[group[0]]) for group in found]
        return found[_choose(row, row.cells.get(circuit_column, ""), circuits, "circuit", between)]

    def generator(self, row: Row, column: str) -> int:
        # A spreadsheet takes 30:1 for a time of day, and saves it as 30:01 or 30:01:00.
        named = re.fullmatch(r"(\d{1,15})\s*(?::([^:]+)(?::00)?)?", row.cells[column])
        if not named:
            raise row.error(f"{column}, {row.cells[column]!r}, must be BUS:ID, such as 30:1")
        units = self._units.get(int(named[1]))
        if not units:
            raise row.error(f"{column} {row.cells[column]}: there is no generator at bus {named[1]}")
        return list(units.values())[_choose(row, named[2] or "", list(units), "generator id", f"at bus {named[1]}")]


def _choose(row: Row, wanted: str, ids: list[str], what: str, where: str) -> int:
    """The place of an id among `ids`. It may be left out where there is only one."""
    wanted = wanted.strip("'\" ").upper()
    matches = [i for i, known in enumerate(ids) if wanted in ("", known.upper())]
    matches = matches or [i for i, known in enumerate(ids) if _plain(known) == _plain(wanted)]
    if not matches:
        raise row.error(f"there is no {what} {wanted!r} {where}, only {', '.join(ids)}")
    if len(matches) > 1:
        raise row.error(f"there is more than one {what} {where} ({', '.join(ids)}); say which")
    return matches[0]


def _plain(text: str) -> str:
    """Spreadsheets turn 01 into 1, and 1 into 1.0."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text)
