"""A study: the numbered cases that a command may simulate. A case depends on the seed and its id alone."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np

from dsa.arrays import Ints, Texts
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, Case, Contingency, GeneratorTrip, LineFault
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.mix import AnyMix, EventKind, FieldMix, Mix
from dsa.grids.powerflow.solve import find_islands
from dsa.grids.sampling.domain import Domain, DomainSampler
from dsa.grids.sampling.faults import FaultSampler
from dsa.grids.sampling.field_events import FieldEventSampler
from dsa.grids.sampling.field_points import FieldPointSampler
from dsa.grids.sampling.points import Kept, PointSampler
from dsa.grids.sampling.scenarios import ScenarioTable
from dsa.grids.seasons import Translation, branch_names, require_buses, require_one_grid

MAX_CASES = 100_000_000


class Plan(StrEnum):
    SAMPLED = "sampled"  # sampled operating points, each with sampled events or with draws from the list
    LISTED = "listed"  # every listed contingency at each grid's base point
    SWEEP = "sweep"  # sampled operating points, each against every listed contingency

    @classmethod
    def _missing_(cls, value: object) -> "Plan":
        if (name := str(value).upper()) not in cls.__members__:
            raise InputError(f"there is no plan named {value!r}: they are {', '.join(cls.__members__)}")
        return cls[name]


@dataclass(frozen=True, eq=False)
class Draw:
    """Cases in the order of the ids asked for."""

    cases: list[Case]
    grid: Ints  # each case's position in `Study.grids`
    # Their scenario: case_id, operating_point, kind, and the columns of `scenarios.ScenarioTable`.
    columns: dict[str, Any]


def stream_seed(seed: int, stream: str) -> int:
    """A seed for one use, such as "test", whose operating points no other seed or stream shares."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{stream}".encode()).digest()[:8]) >> 1


@dataclass(frozen=True, eq=False)
class Study:
    """One grid, or several cases of it, which take the operating points in turn.

    `contingencies` and `pmus` name equipment by its position in the first grid.
    """

    grids: Sequence[Grid]
    mix: AnyMix = field(default_factory=Mix)
    contingencies: Sequence[Contingency] = ()
    pmus: Ints | None = None  # by default, the buses of running units that every grid has
    plan: Plan = Plan.SAMPLED

    def __post_init__(self) -> None:
        object.__setattr__(self, "plan", Plan(self.plan))
        require_one_grid(self.grids)
        if len({grid.load_model.model_dump_json() for grid in self.grids}) > 1:
            raise InputError(f"{self.grids[0].name}: the cases of one study need the same load model.")
        if self.pmus is not None:
            require_buses(self.grids[0], self.pmus)
        if self.plan != Plan.SAMPLED and not self.contingencies:
            raise InputError(f"{self.grids[0].name}: this study needs a list with at least one contingency.")
        _ = self.lists, self.measured  # what a season lacks is refused now, not on a worker

    @property
    def cases_per_point(self) -> int:
        """Ids with the same `id // cases_per_point` share an operating point, which has that number."""
        return self.mix.cases_per_point if self.plan == Plan.SAMPLED else len(self.contingencies)

    def case_count(self, wanted: int = 0) -> int:
        """How many cases to run for `wanted` cases (SAMPLED) or operating points (SWEEP). LISTED has its own count."""
        per_list = len(self.contingencies)
        counts = {Plan.SAMPLED: wanted, Plan.SWEEP: wanted * per_list, Plan.LISTED: len(self.grids) * per_list}
        count = counts[self.plan]
        if not 1 <= count <= MAX_CASES:
            raise InputError(f"A study has from 1 to {MAX_CASES:,} cases; this one would have {count:,}.")
        return count

    @cached_property
    def measured_numbers(self) -> Ints:
        """The bus number of each PMU column."""
        if self.pmus is not None:
            return self.grids[0].buses.number[self.pmus]
        common = reduce(np.intersect1d, (grid.buses.number for grid in self.grids))
        # A unit's name holds the bus that users know, also where it stands behind its own step-up transformer.
        running = (name for grid in self.grids for name in compress(grid.generator_names, grid.generators.online))
        return np.intersect1d([int(name.partition(":")[0]) for name in running], common)

    @cached_property
    def measured(self) -> list[Ints]:
        """Per grid, the positions of those buses, for `Engine.run`."""
        numbers = self.grids[0].buses.number
        by_number = np.argsort(numbers)
        first = by_number[np.searchsorted(numbers[by_number], self.measured_numbers)]
        return [first, *(translation.buses(first) for translation in self._translations())]

    @cached_property
    def lines_drawn_out(self) -> list[str]:
        """The lines that a sweep's points may have out: all that no contingency names and that split nothing off."""
        names: dict[str, None] = {}
        for grid, listed in zip(self.grids, self.lists, strict=True):
            online, named, called = grid.branches.online, _named_by(listed).branches, branch_names(grid)
            whole, each = find_islands(grid, online).max(), np.arange(len(online))
            free = [line for line in grid.branches.lines.tolist() if line not in named]
            names |= {called[line]: None for line in free if find_islands(grid, online & (each != line)).max() == whole}
        return list(names) if self.mix.lines_out_share and self.mix.max_lines_out else []

    @cached_property
    def digest(self) -> str:
        """A hash of everything but the seed that the cases and their PMU columns depend on."""
        events = [(name, [(type(event).__name__, *event) for event in events]) for name, events in self.contingencies]
        mix = None if self.plan == Plan.LISTED else self.mix.digest
        parts = [[grid.digest for grid in self.grids], mix, events, self.measured_numbers.tolist(), self.plan]
        return hashlib.sha256(json.dumps(parts, default=lambda value: value.item()).encode()).hexdigest()[:16]

    def cases(self, seed: int, case_ids: Iterable[int]) -> Draw:
        """Each operating point is solved once per call, so ask for neighbouring ids together."""
        if seed < 0:
            raise InputError(f"The seed must not be negative, and is {seed}.")
        ids = np.fromiter(case_ids, np.int64)
        point_ids, members = np.divmod(ids, self.cases_per_point)
        drawn = {point_id: self._draw_point(seed, point_id) for point_id in np.unique(point_ids).tolist()}
        grid, kinds, cases = point_ids % len(self.grids), self.kinds_of(ids), []
        for case_id, point_id, member, kind in zip(ids.tolist(), point_ids.tolist(), members, kinds, strict=True):
            point, contingencies = drawn[point_id]
            if contingencies:
                cases.append(Case(point, contingencies[member]))
            else:  # the field mix draws only the members that are asked for, each from its own stream
                sampler, rng = self._field_events[point_id % len(self.grids)], _stream(seed, point_id, member)
                cases.append(Case(point, Contingency(f"case-{case_id}", sampler.draw(rng, point, EventKind(kind)))))
        columns = {"case_id": ids, "operating_point": point_ids, "kind": kinds, **self._table.columns(grid, cases)}
        return Draw(cases, grid, columns)

    def kinds_of(self, case_ids: Iterable[int]) -> Texts:
        """Each case's `EventKind` as text, for any seed and without drawing it. Empty for a listed contingency."""
        point_ids, members = np.divmod(np.fromiter(case_ids, np.int64), self.cases_per_point)
        kinds = np.array([""] if self.contingencies else [kind.value for kind in self.mix.kinds], object)
        return kinds[(point_ids // len(self.grids) + members) % len(kinds)]

    def within(self, domain: Domain) -> "Study":
        """This study under other conditions. Contingencies of a line that the domain takes out are dropped."""
        grids = [domain.applied_to(grid) for grid in self.grids]
        out = set(np.flatnonzero(self.grids[0].branches.online & ~grids[0].branches.online).tolist())
        listed = [contingency for contingency in self.contingencies if not _named_by([contingency]).branches & out]
        if self.contingencies and not listed:
            raise InputError(f"{grids[0].name}: every listed contingency needs a line that the domain takes out.")
        return replace(self, grids=grids, mix=domain, contingencies=listed)

    def prepare(self) -> None:
        """Do the work that precedes the first case. A copy made afterwards, for a worker, need not repeat it."""
        self.cases(0, range(0, len(self.grids) * self.cases_per_point, self.cases_per_point))

    def _draw_point(self, seed: int, point_id: int) -> tuple[OperatingPoint, Sequence[Contingency]]:
        grid = point_id % len(self.grids)
        sampler, listed, count = self._points[grid], self.lists[grid], self.cases_per_point
        if self.plan == Plan.LISTED:
            return sampler.base, listed
        rng = _stream(seed, point_id)
        if listed and self.plan == Plan.SAMPLED:
            listed = [listed[k] for k in rng.choice(len(listed), count, replace=len(listed) < count)]
        point = sampler.draw(rng, _named_by(listed))
        # A sweep labels its points secure or not, which has one meaning: by the grid's own dynamics.
        if isinstance(sampler, FieldPointSampler) and self.plan == Plan.SAMPLED:
            return replace(point, errors=sampler.draw_errors(rng)), listed
        if listed:
            return point, listed
        faults = enumerate(self._faults[grid].draw(rng, point, count), point_id * count)
        return point, [Contingency(f"case-{case_id}", events) for case_id, events in faults]

    def _translations(self) -> list[Translation]:
        return [Translation(self.grids[0], grid) for grid in self.grids[1:]]

    @cached_property
    def lists(self) -> list[Sequence[Contingency]]:
        """Per grid, the contingencies by its own positions."""
        others = ([to.contingency(listed) for listed in self.contingencies] for to in self._translations())
        return [self.contingencies, *others]

    @cached_property
    def _points(self) -> list[PointSampler]:
        mix = self.mix
        if isinstance(mix, FieldMix) and self.plan != Plan.LISTED:
            return [FieldPointSampler(grid, mix) for grid in self.grids]
        return [DomainSampler(g, mix) if isinstance(mix, Domain) else PointSampler(g, mix) for g in self.grids]

    @cached_property
    def _faults(self) -> list[FaultSampler]:
        return [FaultSampler(points.grid, points.base, self.mix, points.grid.branches.lines) for points in self._points]

    @cached_property
    def _field_events(self) -> list[FieldEventSampler]:
        return [FieldEventSampler(points) for points in self._points if isinstance(points, FieldPointSampler)]

    @cached_property
    def _table(self) -> ScenarioTable:
        return ScenarioTable(self.grids, self.lists)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def _named_by(contingencies: Sequence[Contingency]) -> Kept:
    events = [event for contingency in contingencies for event in contingency.events]
    return Kept(
        {event.generator for event in events if isinstance(event, GeneratorTrip)},
        {event.branch for event in events if isinstance(event, LineFault | BranchTrip)},
    )
