"""Reading the operating points that users bring: a case file, or a table with a row for each point."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dsa.errors import InputError
from dsa.grids.load import read_network
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.readers.andes_case import is_andes_workbook
from dsa.grids.readers.sheets import TABLE_SUFFIXES
from dsa.grids.readers.table import Row, column_name, read_table, require_one_decimal_mark
from dsa.grids.steady import BUSES, KINDS, of_kinds, steady_state
from dsa.learn.prefault.features import select, some
from dsa.learn.prefault.networks import PrefaultDesign

NAMED_BY = ("operating_point", "name")
MAX_TABLE_MB = 200
MAX_VOLTAGE_PU = 1.5


def read_points(path: Path, design: PrefaultDesign, approximate: Iterable[str] | bool = ()) -> pd.DataFrame:
    """Their features, indexed by their names. A case may leave out idle equipment, but a table needs every column."""
    is_parquet = path.suffix.lower() == ".parquet" or path.is_dir()
    is_case = not is_parquet and (path.suffix.lower() not in TABLE_SUFFIXES or is_andes_workbook(path))
    if is_case:
        grid = read_network(path, approximate=approximate)
        table = steady_state(grid, [solve_base(grid)]).set_axis([path.stem])
        _require_its_grid(table, design, path)
        return table
    table = _read_parquet(path) if is_parquet else _read_table(path, design)
    _require_its_grid(table, design, path)
    if missing := [name for name in design.features if name not in table]:
        raise InputError(f"{path}: the model needs the column {some(missing)}")
    blank = ~np.isfinite(table[design.features].to_numpy())
    if blank.any():
        row, column = np.argwhere(blank)[0]
        raise InputError(f"{path}: point {table.index[row]} has no value for {design.features[column]}")
    voltage = table[of_kinds(table.columns, BUSES[:1])]
    for row, column in np.argwhere(voltage.to_numpy() > MAX_VOLTAGE_PU)[:1]:  # kilovolts, or a row of totals
        name, value = voltage.columns[column], voltage.iat[row, column]
        raise InputError(f"{path}: point {table.index[row]} has {name} = {value:g}, which is no voltage in per unit")
    return table


def _require_its_grid(table: pd.DataFrame, design: PrefaultDesign, path: Path) -> None:
    try:
        select(design.features, table[:1])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        stored = pd.read_parquet(path)
        table = stored[of_kinds(map(str, stored.columns))].astype(float)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path}: is not a Parquet table of operating points ({error})") from None
    if not len(table):
        raise InputError(f"{path}: has no rows")
    names = next((stored[column] for column in NAMED_BY if column in stored), range(1, len(table) + 1))
    return table.set_axis(list(map(str, names)))


def _read_table(path: Path, design: PrefaultDesign) -> pd.DataFrame:
    needed = [column_name(name) for name in design.features]

    def could_be_point(row: Row) -> bool:
        return 2 * sum(map(row.has_number, needed)) >= len(needed)

    rows = read_table(path, needed[:1], optional=None, could_be_data=could_be_point, limit_mb=MAX_TABLE_MB)
    known = {column_name(name): name for name in design.equipment_features}
    columns = dict.fromkeys(column for row in rows for column in row.cells)
    # The header has lost its punctuation, so equipment that the model does not know keeps its plain spelling.
    unknown = {c: f"{k}:{c[len(k) + 1 :]}" for c in columns for k in KINDS if c.startswith(f"{k}_")}
    features = {column: known.get(column, name) for column, name in unknown.items()}
    numbers = [Row(row.place, {features[c]: text for c, text in row.cells.items() if c in features}) for row in rows]
    values = {name: [row.number(name) for row in numbers] for name in features.values()}
    require_one_decimal_mark(numbers, values)
    return pd.DataFrame(values, _names(rows), dtype=float)


def _names(rows: Sequence[Row]) -> list[str]:
    return [next((row.cells[c] for c in NAMED_BY if c in row.cells), str(k)) for k, row in enumerate(rows, 1)]
