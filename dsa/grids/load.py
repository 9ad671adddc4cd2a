"""The one way from a grid's name or files to a `Grid`."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dsa.errors import InputError
from dsa.grids.grid import Grid, LoadModel
from dsa.grids.readers import gaps
from dsa.grids.readers.andes_devices import read_andes
from dsa.grids.readers.case_file import CaseFile
from dsa.grids.readers.matpower import read_matpower
from dsa.grids.readers.psse.dyr import read_dyr
from dsa.grids.readers.psse.raw import read_raw

READERS = {".raw": read_raw, ".m": read_matpower, ".xlsx": read_andes, ".json": read_andes}
SUFFIXES = ", ".join(READERS)


def load_grid(
    name_or_path: str | Path,
    dyr: str | Path | None = None,
    *,
    approximate: Iterable[str] | bool = (),
    typical_dynamics: bool = False,
    load_model: LoadModel = LoadModel(),  # noqa: B008 (frozen)
) -> Grid:
    """A bundled grid, or a RAW (with its DYR), MATPOWER or ANDES file.

    `approximate` names the kinds of stand-in that are allowed, out of `gaps.KINDS`; True or "all" allows each.
    `typical_dynamics` makes up models for the running units that the files give none.
    """
    if not isinstance(load_model, LoadModel):
        raise InputError(f"`load_model=` takes a LoadModel, such as LoadModel(power=1), and not {load_model!r}")
    allowed = gaps.allowed_kinds(approximate)
    path = Path(name_or_path)
    if dyr and path.suffix.lower() != ".raw":
        raise InputError(f"{dyr}: `dyr=` goes with a PSS/E RAW file, which {path} is not")
    if not path.suffix:
        from dsa.grids.bundled import NAMES, read_bundled
        from dsa.grids.synthetic import renewables

        name, names = str(path).lower(), (*NAMES, renewables.NAME)
        if name not in names:
            raise InputError(f"{path}: is neither a bundled grid ({', '.join(names)}) nor a {SUFFIXES} file")
        grid = renewables.with_renewables(read_bundled("ieee39")) if name == renewables.NAME else read_bundled(name)
        return replace(grid, load_model=load_model)
    case = _read(path, allowed)
    if dyr:
        read_dyr(Path(dyr), case)
    gaps.check_units(case, need_records=case.has_dynamics and not typical_dynamics)
    if not (case.has_dynamics or typical_dynamics):
        give = "give its DYR file with `dyr=`, or " if path.suffix.lower() == ".raw" else ""
        gaps.refuse(case, allowed, f"{path}: has no dynamic models; {give}add `typical_dynamics=True` for typical ones")
    grid = _finish(case, allowed)
    if bare := [unit for unit in case.units if unit.online and not unit.records]:
        from dsa.grids.synthetic.typical import with_typical_dynamics

        mw = sum(unit.power.real for unit in bare) * case.base_mva
        made_up = f"{len(bare)} unit(s) with no record, {mw:.1f} MW: run with typical dynamics, not their own."
        grid = replace(with_typical_dynamics(grid), approximations=(*grid.approximations, made_up))
    # A fixed injection turns into an impedance at the voltage where constant-power loads start to fade.
    cutover = {"vcut": load_model.cutover_pu}
    devices = tuple(replace(d, parameters=cutover) if d.model == "FIXED" else d for d in grid.devices)
    files = [path, Path(dyr)] if dyr else [path]
    sources = {file.name: hashlib.sha256(file.read_bytes()).hexdigest()[:16] for file in files}
    return replace(grid, devices=devices, load_model=load_model, sources=sources)


def read_network(path: str | Path, *, approximate: Iterable[str] | bool = ()) -> Grid:
    """The power-flow data of a file alone. Its generators have no dynamic models."""
    allowed = gaps.allowed_kinds(approximate)
    case = _read(Path(path), allowed)
    case.gaps = [gap for gap in case.gaps if gap.kind != "unknown-models"]
    for unit in case.units:
        unit.records = []
    return _finish(case, allowed)


def _read(path: Path, allowed: set[str]) -> CaseFile:
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: is not a kind of case that can be read ({SUFFIXES})")
    case = READERS[path.suffix.lower()](path)
    try:
        case.check_values()
        case.switch_off_dead_parts()
    except InputError as error:
        gaps.refuse(case, allowed, str(error))
    return case


def _finish(case: CaseFile, allowed: set[str]) -> Grid:
    gaps.refuse(case, allowed)
    gaps.inject_for_equipment(case)
    return replace(case.to_grid(), approximations=gaps.statements(case), raw_file=case.raw_file)
