"""What a case holds that cannot be run exactly: refused in one list, or replaced by stated stand-ins."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from dsa.devices.catalogue import folders
from dsa.devices.groups import GROUPS, PARENTS, SOURCES
from dsa.errors import InputError
from dsa.grids.grid import MACHINE_PARTS
from dsa.grids.readers.case_file import CaseFile, Gap, Record, Unit, some
from dsa.grids.readers.declarations import declaration
from dsa.grids.stored import stored_mismatch

# The kinds that `approximate` can name, and the stand-in of each.
KINDS = {
    "unknown-models": "left out with the controls that need it; a unit left without a machine is a fixed injection",
    "missing-records": "run as a fixed injection",
    "stray-records": "left out, since the case has no such unit",
    "unattached-controls": "left out, since the model that it works through is missing",
    "idle-units": "left off, as PSS/E does",
    "dc-lines": "run as a fixed injection at each end",
    "other-equipment": "run as a fixed injection",
}
# These change no result, so they are stated but need no leave.
HARMLESS = {"off-at-missing-bus": "left out, since the case has no such bus"}


def allowed_kinds(approximate: Iterable[str] | bool) -> set[str]:
    if isinstance(approximate, bool):
        return set(KINDS) if approximate else set()
    texts = [approximate] if isinstance(approximate, str) else approximate
    names = {name.strip().lower().replace("_", "-") for text in texts for name in text.split(",")}
    if unknown := names - {*KINDS, "all"}:
        raise InputError(f"`approximate=`: there is no kind {some(map(repr, sorted(unknown)))}; use all, {some(KINDS)}")
    return set(KINDS) if "all" in names else names


def check_units(case: CaseFile, *, need_records: bool) -> None:
    """Drop the controls that have no parent, and note them and the units that have no record."""
    incomplete = {gap.unit for gap in case.gaps if gap.unit}
    faults = []
    for unit in (unit for unit in case.units if unit.online):
        mw = unit.power.real * case.base_mva
        by_group: dict[str, Record] = {}
        for record in unit.records:
            group = declaration(record.model).group
            rivals = SOURCES if group in SOURCES else (group,)
            if rival := next((by_group[name] for name in rivals if name in by_group), None):
                faults.append(
                    f"{record.place}: {record.model} does the job of unit {case.name_of(unit)}'s {rival.model}"
                )
            by_group[group] = record
        is_machine = any(folders().get(record.model) in MACHINE_PARTS for record in unit.records)
        for group, parent in PARENTS.items():
            if group in by_group and parent not in by_group:
                orphan = by_group.pop(group)
                if unit in incomplete:  # the parent may be the unknown model, whose stand-in covers this
                    continue
                if parent in SOURCES:
                    faults.append(
                        f"{orphan.place}: {orphan.model} needs {GROUPS[parent].noun} at unit {case.name_of(unit)}"
                    )
                else:
                    model = f"{orphan.model} without {GROUPS[parent].noun}"
                    case.gaps.append(Gap("unattached-controls", model, (case.bus_of(unit),), mw))
        unit.records = [by_group[group] for group in (*SOURCES, *PARENTS) if group in by_group]
        if is_machine and unit in incomplete:
            unit.unknown = MACHINE_PARTS - {folders().get(record.model) for record in unit.records}
        if not unit.records and (need_records or unit in incomplete):
            unit.records = [Record("FIXED", str(case.path))]
            if unit not in incomplete:
                case.gaps.append(Gap("missing-records", "online unit with no record", (case.bus_of(unit),), mw, unit))
    if faults:
        raise InputError("\n".join(faults[:20]) + (f"\nand {len(faults) - 20} more" if len(faults) > 20 else ""))


def refuse(case: CaseFile, allowed: set[str], first: str = "") -> None:
    """Raise one error that lists each gap of a kind not allowed, after `first`, a fault that no stand-in mends."""
    lines = [first] if first else []
    if kinds := [kind for kind in KINDS if kind not in allowed and any(gap.kind == kind for gap in case.gaps)]:
        lines += ["Besides, these cannot be run exactly:" if first else f"{case.path}: these cannot be run exactly:"]
        for kind in kinds:
            lines += [f"  {kind} (with `approximate=True`: {KINDS[kind]})"]
            lines += [f"    {line}" for line in _summary(case.gaps, kind, max_buses=200)]
        lines += [f"To allow those stand-ins, add `approximate=True`, or `approximate={','.join(kinds)!r}`"]
    if lines:
        raise InputError("\n".join(lines)) from None


def statements(case: CaseFile) -> tuple[str, ...]:
    """One sentence for each stand-in."""
    done = KINDS | HARMLESS
    return tuple(f"{line}: {done[kind]}." for kind in done for line in _summary(case.gaps, kind, max_buses=12))


def _summary(gaps: list[Gap], kind: str, max_buses: int) -> list[str]:
    lines = []
    for model, count in Counter(gap.model for gap in gaps if gap.kind == kind).most_common():
        alike = [gap for gap in gaps if (gap.kind, gap.model) == (kind, model)]
        buses = sorted({bus for gap in alike for bus in gap.buses})
        where = f", at bus {some(buses, max_buses)}" if buses else ""
        lines.append(f"{model} × {count}, {sum(abs(gap.mw) for gap in alike):.1f} MW{where}")
    return lines


def inject_for_equipment(case: CaseFile) -> None:
    """Put a unit of fixed output wherever unmodelled equipment meets the network.

    In a solved case, that output is whatever balances the bus at the stored voltages. Otherwise it is the schedule.
    """
    scheduled: dict[int, complex] = {}
    for gap in case.gaps:
        for bus, power in gap.scheduled.items():
            if bus not in case.buses:
                raise InputError(f"{case.path}: a {gap.model} names unknown bus {bus}")
            scheduled[bus] = scheduled.get(bus, 0) + power
    if not scheduled:
        return
    grid = case.to_grid()
    lacking = dict(zip(grid.buses.number.tolist(), stored_mismatch(grid), strict=True))
    powers = {bus: power for bus, power in scheduled.items() if bus in lacking}
    elsewhere = np.abs([power for bus, power in lacking.items() if bus not in powers] or [0])
    near_schedule = all(abs((lacking[bus] - p).real) < 0.05 + 0.2 * abs(p.real) for bus, p in powers.items())
    for bus, power in powers.items():
        if near_schedule and np.percentile(elsewhere, 90) < 0.02:
            power = complex(lacking[bus])
        p, q, rating = power.real, power.imag, max(abs(power), 0.01) * case.base_mva
        unit = Unit(bus, "FIX", power, p, p, q, q, abs(case.buses[bus].voltage), bus, rating)
        unit.records.append(Record("FIXED", str(case.path)))
        case.units.append(unit)
