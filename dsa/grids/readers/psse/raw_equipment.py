"""Equipment in a RAW file that the engines have no model for."""

from collections.abc import Iterator

from dsa.grids.readers.case_file import Gap
from dsa.grids.readers.powerio_case import Row
from dsa.grids.readers.psse.raw_sections import Line, RawFile

CONVERTER_MVAR_PER_MW = 0.5  # what a line-commutated converter or a motor typically absorbs


def unmodelled_equipment(raw: RawFile, tables: Row) -> Iterator[Gap]:
    """Each record in service, with the power that it is scheduled to inject at each of its buses."""

    def gap(kind: str, model: str, mw: list[tuple[int, float]], absorbs: float = 0.0) -> Gap:
        scheduled: dict[int, complex] = {}
        for bus, p in mw:
            scheduled[bus] = scheduled.get(bus, 0) + complex(p, -absorbs * abs(p)) / raw.base_mva
        return Gap(kind, model, tuple(scheduled), max((abs(p) for _, p in mw), default=0), scheduled=scheduled)

    for row in tables["hvdc"]:
        if row["in_service"]:
            ends = [(row["from"], -row["pf"]), (row["to"], row["pt"])]
            yield gap("dc-lines", "two-terminal DC line", ends, CONVERTER_MVAR_PER_MW)
    for first, *converters in raw.records["VSC DC LINE"]:
        if first.number(1, 1) and all(converter.number(1, 1) for converter in converters):
            ends = [(c.bus(0), c.number(3) if c.number(1) == 2 else None) for c in converters]
            yield gap("dc-lines", "VSC DC line", _balanced(ends))
    for first, *rest in raw.records["MULTI-TERMINAL DC"]:
        if first.number(4):
            yield gap("dc-lines", "multi-terminal DC line", _multi_terminal_mw(first, rest), CONVERTER_MVAR_PER_MW)
    for (line,) in raw.records["FACTS DEVICE"]:
        if line.number(3, 1):
            series = [(line.bus(1), -line.number(4)), (line.bus(2), line.number(4))]
            yield gap("other-equipment", "FACTS device", series if line.bus(2) else [(line.bus(1), 0.0)])
    for (line,) in raw.records["GNE DEVICE"]:
        if line.values[0].startswith(("'", '"')) and line.values[1:2] and line.values[1].startswith(("'", '"')):
            buses = [(line.bus(3 + i), 0.0) for i in range(min(int(line.number(2, 1)), len(line.values)))]
            yield gap("other-equipment", f"GNE device {line.text(1)}", buses)
    for (line,) in raw.records["INDUCTION MACHINE"]:
        if line.number(2, 1):
            yield gap("other-equipment", "induction machine", [(line.bus(0), -line.number(13))], CONVERTER_MVAR_PER_MW)


def _multi_terminal_mw(first: Line, rest: list[Line]) -> list[tuple[int, float]]:
    converters = rest[: int(first.number(1))]
    holding_voltage = {first.bus(5), first.bus(7)}
    pole_kv = max((abs(c.number(12)) for c in converters if c.bus(0) in holding_voltage), default=0)
    mw_per_unit = pole_kv / 1000 if first.number(4) == 2 else 1  # mode 2 schedules amperes
    return _balanced(
        [(c.bus(0), None if c.bus(0) in holding_voltage else -c.number(12) * mw_per_unit) for c in converters]
    )


def _balanced(ends: list[tuple[int, float | None]]) -> list[tuple[int, float]]:
    """The converters that hold the DC voltage, marked None, take what the others leave."""
    free = [bus for bus, mw in ends if mw is None]
    return [(bus, -sum(p or 0 for _, p in ends) / len(free) if mw is None else mw) for bus, mw in ends]
