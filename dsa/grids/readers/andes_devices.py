"""The dynamic models of an ANDES case."""

from dataclasses import replace
from pathlib import Path

from dsa.devices.catalogue import folders, model_class
from dsa.devices.groups import GROUPS, PARENTS, SOURCES
from dsa.errors import InputError
from dsa.grids.readers.andes_case import NETWORK_TABLES, AndesNetwork, Entry, read_tables
from dsa.grids.readers.case_file import Branch, CaseFile, Gap, Record, Unit, some
from dsa.grids.readers.declarations import REMOTE_BUSES, UnsupportedOption, andes_declaration, declaration, from_dyr

# Stored events are not applied. The rest only measure or describe, and act on nothing.
EVENTS = ("Toggle", "Toggler", "Fault", "Alter", "TimeSeries")
PASSIVE = ("_config", "Summary", "Output", "Area", "ACE", "ACEc", "COI")
METERS = ("BusFreq", "BusROCOF", "PMU", "FreqDiv", "PLL1", "PLL2")
FROM_THE_GRID = ("u", "Sn", "Vn", "fn", "gammap", "gammaq")
NO_EFFECT = ("uid", "wref0", "SWITCH", "xs")


def read_andes(path: Path) -> CaseFile:
    tables = read_tables(path)
    network = AndesNetwork(path, tables)
    skipped = (*NETWORK_TABLES, *EVENTS, *PASSIVE, *METERS)
    rows = [row for model, table in tables.items() if model not in skipped for row in table]
    rows = [row for row in rows if _group(row) or row.cells.keys() & {"idx", "bus", "syn"}]  # the rest are notes
    network.case.has_dynamics = bool(rows)
    units = _place_sources(network, [row for row in rows if _group(row) in SOURCES])
    for group, parent_group in PARENTS.items():
        index = GROUPS[parent_group].link
        parents = {row.key(): row for row in units if _group(row) == parent_group}
        for row in rows:
            if _group(row) == group:
                unit = units[row.find(index, parents)]
                units[row] = unit if row.online else None
    for row in rows:
        if row not in units:
            _note_equipment(network, row)
        elif running := units[row]:
            _add_record(network, row, running)
    network.case.number_in_order()
    return network.case


def _group(row: Entry) -> str:
    return declaration(row.model).group


def _place_sources(network: AndesNetwork, rows: list[Entry]) -> dict[Entry, Unit | None]:
    """The unit of each machine or converter; None where it is off. Those that share a static generator split it."""
    case = network.case
    units: dict[Entry, Unit | None] = dict.fromkeys(rows)
    sharing: dict[Unit, list[Entry]] = {}
    for row in rows:
        whole = row.find("gen", network.units)
        if row.find("bus", network.buses).number != whole.bus:
            raise InputError(f"{row.place}: its generator {row.key('gen')} is at another bus")
        if row.online and whole.online:
            sharing.setdefault(whole, []).append(row)
    for whole, sources in sharing.items():
        for share in ("gammap", "gammaq"):
            if abs(sum(row.number(share, 1) for row in sources) - 1) > 1e-3:
                raise InputError(f"{sources[0].place}: {share} of the devices on one generator must add up to 1")
        parts = [_part(whole, row) for row in sources]
        units |= zip(sources, parts, strict=True)
        at = case.units.index(whole)
        case.units[at : at + 1] = parts
    stated = {row.positive("fn", 60) for row, unit in units.items() if unit and "fn" in row.cells}
    if len(stated) > 1:
        raise InputError(f"{case.path}: its machines differ in rated frequency fn: {some(sorted(stated))} Hz")
    case.frequency_hz = stated.pop() if stated else case.frequency_hz
    return units


def _part(whole: Unit, row: Entry) -> Unit:
    p, q = row.number("gammap", 1), row.number("gammaq", 1)
    return replace(
        whole,
        power=complex(whole.power.real * p, whole.power.imag * q),
        p_min=whole.p_min * p,
        p_max=whole.p_max * p,
        q_min=whole.q_min * q,
        q_max=whole.q_max * q,
        rating_mva=row.positive("Sn", 100),
        records=[],
    )


def _note_equipment(network: AndesNetwork, row: Entry) -> None:
    """A model that belongs to no unit: a load model, a motor, a relay or part of a DC network."""
    if row.online:
        load = network.loads.get(row.key("pq")) if "pq" in row.cells else None
        bus = network.buses.get((load or row).key("bus"))
        mw = load.online * load.number("p0") * network.case.base_mva if load else 0.0
        network.case.gaps.append(Gap("unknown-models", row.model, (bus.number,) if bus else (), mw))


def _add_record(network: AndesNetwork, row: Entry, unit: Unit) -> None:
    case = network.case
    try:
        links = _links(network, row)
    except UnsupportedOption as option:
        case.note_unknown(f"{row.model} ({option})" if row.model in folders() else row.model, (unit.bus,), unit)
        return
    record = Record(row.model, row.place, links=links)
    bus_kv = case.buses[unit.bus].base_kv
    kv = row.positive("Vn", bus_kv) / bus_kv  # a machine's rated voltage need not be its bus's
    bases = {"voltage": kv, "current": 1 / kv, "z": kv**2, "y": 1 / kv**2}
    for name, declared in declaration(row.model).parameters.items():
        scale = next((base for kind, base in bases.items() if declared.get_property(kind)), 1.0)
        if name not in FROM_THE_GRID and (name in row.cells or (scale != 1 and declared.default)):
            record.parameters[name] = row.number(name, declared.default) * scale
    unit.records.append(record)


def _links(network: AndesNetwork, row: Entry) -> dict[str, int | Branch]:
    """The device's remote bus and branch. It is first put through the checks that its DYR record would have."""
    if row.model not in folders():
        raise UnsupportedOption
    if "syn2" in row.cells:
        raise UnsupportedOption("cannot run a cross-compound unit")
    ours, theirs = declaration(row.model), andes_declaration(row.model)
    for name in sorted(
        row.cells.keys() - {*ours.parameters, *ours.indices, *theirs.indices, *FROM_THE_GRID, *NO_EFFECT}
    ):
        if name not in theirs.parameters or row.number(name) != theirs.parameters[name].default:
            raise UnsupportedOption(f"has no parameter {name}")
    values = {name: row.number(name, declared.default or 0) for name, declared in ours.parameters.items()}
    for name in REMOTE_BUSES:
        is_given = row.key(name) in network.buses or row.key(name) not in ("", "0")
        values[name] = row.find(name, network.buses).number if is_given else 0
    if columns := getattr(model_class(row.model), "dyr", ()):
        values = from_dyr(row.model, {name: values.get(name, 0) for name in columns})
    links: dict[str, int | Branch] = {name: int(values[name]) for name in REMOTE_BUSES if values.get(name)}
    if "line" in row.cells:
        links["line"] = row.find("line", network.lines)
    return links
