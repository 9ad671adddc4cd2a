"""PSS/E DYR files: `BUS 'MODEL' ID values /`, each record over any number of lines."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from dsa.devices.catalogue import folders, model_class
from dsa.errors import InputError
from dsa.grids.readers.case_file import Branch, CaseFile, Gap, Record, Unit
from dsa.grids.readers.declarations import REMOTE_BUSES, UnsupportedOption, declaration, from_dyr
from dsa.grids.readers.files import read_text
from dsa.grids.readers.psse.dyr_hosts import is_network_model, load_model_gap, load_scope
from dsa.grids.readers.psse.text import label, number, split

LINE_COLUMNS = ("line_from", "line_to", "line_circuit")
LIBRARY_MODELS = {f"{name}U1": f"{name}1" for name in ("REGCA", "REECA", "REECB", "REPCA", "WTDTA", "WTARA")}
ANDES_EVENTS = ("TOGGLE", "TOGGLER", "FAULT")  # ANDES adds these to DYR files; stored events are not applied
_COMMENT = re.compile(r"(//|@!|!|#|%|;|COM\b|REM\b)", re.IGNORECASE)


def read_dyr(path: Path, case: CaseFile) -> None:
    """Give each running unit of the case its records, and note as gaps the records that cannot be used."""
    units = {case.name_of(unit): unit for unit in case.units}
    for place, values in _records(path):
        values = _as_library_record(values)
        model, unit_id = label(values[1]), label("".join(values[2:3]))
        bus = number(values[0])
        unit = units.get(f"{bus:.0f}:{unit_id}") if bus is not None else None
        buses = () if bus is None else (int(bus),)
        if model not in folders() or not hasattr(model_class(model), "dyr"):
            _require_one_record(values, place)
            name = _user_model(values) or model
            if scope := load_scope(values):
                case.gaps.append(load_model_gap(case, name, scope, next(iter(buses), None), unit_id))
            else:  # listed even beside a unit that is off, since the id may be that of something else
                case.note_unknown(name, buses, None if is_network_model(model) else unit)
        elif unit is None:
            case.gaps.append(Gap("stray-records", model, buses))
        elif unit.online:
            columns = _columns(model, values[3:], place)
            try:
                unit.records.append(_record(model, columns, place, unit, case))
            except UnsupportedOption as option:
                case.note_unknown(f"{model} ({option})", buses, unit)
        case.has_dynamics = True
    if not case.has_dynamics:
        raise InputError(f"{path}: holds no DYR record")


def _records(path: Path) -> Iterator[tuple[str, list[str]]]:
    values: list[str] = []
    place = ""
    for line_number, text in enumerate(read_text(path).split("\n"), 1):
        if _COMMENT.match(text.lstrip()):
            continue
        if not values:
            place = f"{path}, line {line_number}"
        more, ended = split(text.lstrip(", \t"), f"{path}, line {line_number}")
        values += more
        if ended and values:
            if len(values) < 2 or not re.fullmatch(r"[A-Z]\w*", label(values[1])):
                raise InputError(f"{place}: a record must begin with a bus number and a model name")
            if label(values[1]) not in ANDES_EVENTS:
                if number(values[0]) is None and not values[0].startswith(("'", '"')):
                    raise InputError(f"{place}: {values[0]!r} is not a bus number; start a comment with //")
                yield place, values
            values = []
    if values and values != ["Q"]:
        raise InputError(f"{place}: this record has no closing slash; the file may be cut short")


def _as_library_record(values: list[str]) -> list[str]:
    """Before version 34, PSS/E gave its converter and wind models as user models: REGCAU1 for REGCA1."""
    if label(values[1]) == "USRMDL" and len(values) > 10 and (model := LIBRARY_MODELS.get(label(values[3]))):
        return [values[0], model, values[2], *values[10:]]  # six counts follow the name
    return [values[0], LIBRARY_MODELS.get(label(values[1]), values[1]), *values[2:]]


def _require_one_record(values: list[str], place: str) -> None:
    """An unknown model's values cannot be counted, so without its slash it would take the next record along."""
    for bus, value in pairwise(values[3:]):
        if bus.isdecimal() and label(value) in folders():
            raise InputError(f"{place}: {label(values[1])} runs on into a {label(value)}; is a closing slash missing?")


def _user_model(values: list[str]) -> str | None:
    if not label(values[1]).startswith("USR"):
        return None
    name = next((label(value) for value in values[2:] if re.fullmatch(r"[A-Z]\w{2,}", label(value))), "")
    return f"{label(values[1])} {name}".strip()


def _columns(model: str, values: list[str], place: str) -> dict[str, str]:
    names = model_class(model).dyr
    if len(values) != len(names):
        hint = "; is a closing slash missing?" if len(values) > len(names) else ""
        raise InputError(f"{place}: {model} takes {len(names)} values after the unit's id, not {len(values)}{hint}")
    for name, value in zip(names, values, strict=True):
        # Ids may be letters: a circuit's, and that of a second machine, which follows its bus JBUS.
        if number(value) is None and name != "line_circuit" and (name != "M" or "JBUS" not in names):
            raise InputError(f"{place}: {name} of {model}, {value!r}, is not a number")
    return dict(zip(names, values, strict=True))


def _record(model: str, columns: dict[str, str], place: str, unit: Unit, case: CaseFile) -> Record:
    values = {name: number(value) or 0.0 for name, value in columns.items()}
    if model == "GENCLS" and values["H"] == 0:
        return Record("INFBUS", place, _source_impedance("INFBUS", unit))
    record = Record(model, place, _source_impedance(model, unit))
    for name, value in from_dyr(model, values).items():
        if name not in (*REMOTE_BUSES, *LINE_COLUMNS):
            record.parameters[name] = value
        elif name in REMOTE_BUSES and value:
            if int(value) not in case.buses:
                raise InputError(f"{place}: {model} names unknown bus {value:.0f}")
            record.links[name] = int(value)
    if "line_from" in columns and (line := _monitored_branch(columns, case, place)):
        record.links["line"] = line
    return record


def _source_impedance(model: str, unit: Unit) -> dict[str, float]:
    """What PSS/E keeps in the RAW file: a machine's resistance, and a classical machine's reactance."""
    if declaration(model).group != "SynGen":
        return {}
    reactance = {"xd1": unit.source_impedance.imag} if model in ("GENCLS", "INFBUS") else {}
    return {"ra": unit.source_impedance.real, **reactance}


def _monitored_branch(columns: dict[str, str], case: CaseFile, place: str) -> Branch | None:
    """Models measure a branch's flow at its from end, so a branch named from its other end is turned round."""
    start, end = (abs(int(number(columns[name]) or 0)) for name in LINE_COLUMNS[:2])
    circuit = label(columns["line_circuit"])
    if not (start and end):
        return None
    branch = next((b for b in case.branches if b.circuit == circuit and {b.from_bus, b.to_bus} == {start, end}), None)
    if branch is None:
        raise InputError(f"{place}: there is no branch from bus {start} to bus {end} with circuit {circuit!r}")
    if branch.from_bus != start:
        if any(record.links.get("line") is branch for unit in case.units for record in unit.records):
            raise UnsupportedOption("cannot run a branch monitored from both ends")
        branch.turn_round()
    return branch
