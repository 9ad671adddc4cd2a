"""The one module that touches ANDES's internals. Nothing here changes ANDES itself or reads its settings."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import andes
import numpy as np
from andes.core import Model, ModelData
from andes.core.discrete import AntiWindup, DeadBand, Limiter, RateLimiter
from andes.core.param import ExtParam, NumParam
from andes.core.service import VarService
from andes.core.var import BaseVar
from andes.models.bus import Bus
from andes.models.line import Line
from andes.models.shunt import Shunt

from dsa.arrays import Flags, Floats, Ints
from dsa.cache import cached_file
from dsa.devices.catalogue import model_class
from dsa.devices.groups import GROUPS, LINKED
from dsa.grids.grid import Device, Grid, OperatingPoint
from dsa.grids.load_split import LoadSplit
from dsa.grids.model_errors import ModelErrors
from dsa.sim.reference.network import Topology

# A device starts from the initial values of the groups before its own, and an exciter from its compensator's.
GROUP_ORDER = (
    "ACNode",
    "StaticGen",
    "StaticShunt",
    "ACLine",
    "DynLoad",
    "FreqMeasurement",
    "SynGen",
    "VoltComp",
    *GROUPS,
)
SIBLINGS = ("gen", *LINKED)
METERS = {"busf": "busr", "busf2": "busr2"}


class Dispatch(ModelData, Model):
    """A unit's solved output, which its devices start from. It stands where ANDES has its power-flow generator."""

    def __init__(self, system: Any, config: Any) -> None:
        ModelData.__init__(self)
        Model.__init__(self, system, config)
        self.group = "StaticGen"
        for name in ("p", "q", "ra", "xs", "subidx"):
            setattr(self, name, NumParam(default=0.0))


def build_system(grid: Grid, point: OperatingPoint) -> Any:
    """An initialised ANDES System that holds our models, with the limits that the point violates widened.

    Every `idx` is a position in the grid: a unit's devices have their generator's, and loads and meters their bus's.
    Offline units are left out. The shunts are empty until `Equations.switch` fills them.
    """
    rows = _rows(grid, point)
    own: dict[str, Any] = {model.__name__: model for model in (Bus, Dispatch, Shunt, Line)}
    with np.errstate():  # undoes ANDES's change to NumPy's settings
        config = {"freq": grid.frequency_hz, "mva": grid.base_mva, "warn_abnormal": 0}
        system = _EmptySystem(config=config, default_config=True, no_undill=True, no_output=True)
        np.seterr(all="ignore")  # the branches of a Piecewise that are not taken may divide by zero
        models: list[Any] = [(own.get(name) or model_class(name))(system, None) for name in rows]
        for model in sorted(models, key=lambda model: GROUP_ORDER.index(model.group)):
            name = model.class_name
            system.models[name] = system.__dict__[name] = model
            system.groups[model.group].add_model(name, model)
            declared = {key for key, parameter in model.params.items() if not isinstance(parameter, ExtParam)}
            for row in rows[name]:
                system.add(name, {key: value for key, value in row.items() if key in declared})
        system.BusFreq = system.models.get("BUSFREQ")
        system.codegen._expand_pycode(SimpleNamespace(**{m.class_name: _generated_code(m.__class__) for m in models}))
        _initialise(system)
    return system


class _EmptySystem(andes.System):
    def _init_managers(self) -> None:
        super()._init_managers()
        self.registry.import_models = lambda: None


def _rows(grid: Grid, point: OperatingPoint) -> dict[str, list[dict[str, Any]]]:
    """The parameters of each device, by model. Everything is per unit already, so every voltage base is 1."""
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def add(model: str, idx: int, /, **values: Any) -> None:
        bases = {"Vn": 1.0, "Vn1": 1.0, "Vn2": 1.0, "Sn": grid.base_mva, "fn": grid.frequency_hz}
        rows[model].append(bases | values | {"idx": idx})

    loads, lines, units = LoadSplit(grid, bool(point.errors)), grid.branches, grid.generators
    for bus, voltage in enumerate(point.voltage):
        add("Bus", bus, v0=abs(voltage), a0=np.angle(voltage))
        add("Shunt", bus, bus=bus)
    parts = loads.parts(point.load, point.errors)
    for k, bus in enumerate(loads.buses.tolist()):
        add("ZIP", bus, bus=bus, vcut=grid.load_model.cutover_pu, **{name: part[k] for name, part in parts.items()})
    for k, (z, b, tap) in enumerate(zip(lines.impedance, lines.charging, lines.tap, strict=True)):
        ends = {"bus1": int(lines.from_bus[k]), "bus2": int(lines.to_bus[k])}
        add("Line", k, **ends, r=z.real, x=z.imag, b=b, tap=abs(tap), phi=np.angle(tap))
    for unit in np.flatnonzero(point.generator_online).tolist():
        power, z = point.generation[unit], units.source_impedance[unit]
        add("Dispatch", unit, p=power.real, q=power.imag, ra=z.real, xs=z.imag)
    metered = set()
    for device in grid.devices:
        unit = int(device.generator)
        if point.generator_online[unit]:
            links = dict.fromkeys(SIBLINGS, unit) | {"bus": int(units.bus[unit])} | dict(device.links)
            meters = {key: links.get(METERS[key], links["bus"]) for key in METERS if key in _links(device.model)}
            metered |= set(meters.values())
            parameters = _with_errors(device, point.errors) if point.errors else device.parameters
            add(device.model, unit, **{**parameters, **links, **meters, "Sn": units.rating_mva[unit]})
    for bus in sorted(metered):
        add("BUSFREQ", bus, bus=bus)
    return rows


def _with_errors(device: Device, errors: ModelErrors) -> dict[str, float]:
    parameters = dict(device.parameters)
    for name, default in _defaults(device.model).items():
        if (factor := errors.factor(device.model, name)) is not None:
            parameters[name] = parameters.get(name, default) * factor[device.generator]
    return parameters


@cache
def _defaults(name: str) -> dict[str, float]:
    return {key: parameter.default for key, parameter in model_class(name)(None, None).num_params.items()}


@cache
def _links(name: str) -> set[str]:
    return set(model_class(name)(None, None).idx_params)


@cache
def _generated_code(declaration: Any) -> SimpleNamespace:
    """ANDES's functions for one model, from a file named by a hash of its declaration."""
    model = declaration(None, None)
    # ANDES's own hash leaves out observables, the kinds of variables, and what orders their initialisation.
    variables = [(name, type(v).__name__, v.e_str, v.deps) for name, v in model.vars_decl_order.items()]
    inputs = [[getattr(u, "name", None) for u in part.input_list] for part in model.discrete.values()]
    digest = hashlib.sha256(repr((andes.__version__, model.get_md5(), variables, inputs)).encode()).hexdigest()

    def generate() -> bytes:
        with TemporaryDirectory() as scratch:
            model.prepare(quick=True, pycode_path=scratch)
            return Path(scratch, f"{model.class_name}.py").read_bytes()

    source = cached_file("andes", f"{model.class_name}-{digest[:16]}.code", generate)
    # The generated file imports only some of the functions that it may call.
    names: dict[str, Any] = {name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    names["reduce"] = reduce
    exec(compile(source, f"{model.class_name}.py", "exec"), names)
    names["select"] = _select
    return SimpleNamespace(**names)


def _select(conditions: list[Flags], choices: list[Floats], default: Any) -> Floats:
    """NumPy's `select` without its checks, which on a small grid take half of a run."""
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        default = np.where(condition, choice, default)
    return default


def _initialise(system: Any) -> None:
    models = system.models
    system.collect_ref()
    system._list2array()
    if not system.link_ext_param():
        raise RuntimeError("a device lacks another that it depends on")
    system.find_devices()
    system.calc_pu_coeff()
    for model in models.values():
        model.flags.update({"tds": True, "tds_init": True})
        model.config.allow_adjust = 0
    system.store_existing()
    system.is_setup = True
    system.dae.set_t(0.0)
    system.TDS.config.tol, system.TDS.config.max_iter = 1e-11, 50  # for initial values that are found by iteration
    system.set_address(models)
    system.set_dae_names(models)
    system.store_no_check_init(models)
    system.store_getters(models)

    # ANDES widens only some limits, and clips the state at others. So start with none in force, and widen afterwards.
    limiters = [part for part in _parts(system, Limiter) if part.allow_adjust and not isinstance(part, DeadBand)]
    for limiter in limiters:
        limiter.check_var = limiter.check_eq = lambda *_, **__: None
    system.init(models, routine="tds")
    for limiter in limiters:
        del limiter.check_var, limiter.check_eq
        for bound, sign, side in _bounds(limiter):
            if not isinstance(bound, BaseVar | VarService):
                widest = sign * side * np.maximum(side * sign * bound.v, side * limiter.u.v)
                if np.ndim(bound.v):
                    bound.v[:] = widest
                else:
                    bound.v = widest
    system.store_sparse_pattern(models)
    system.store_adder_setter(models)


def _parts(system: Any, kind: type) -> list[Any]:
    return [part for model in system.models.values() for part in model.discrete.values() if isinstance(part, kind)]


def _bounds(limiter: Any) -> Iterator[tuple[Any, int, int]]:
    """Each limit in force, the sign that it is taken with, and its side: -1 below, 1 above."""
    if limiter.enable and not limiter.no_lower:
        yield limiter.lower, limiter.sign_lower.v, -1
    if limiter.enable and not limiter.no_upper:
        yield limiter.upper, limiter.sign_upper.v, 1


class Equations:
    """A System as plain arrays: T dz/dt = F(z), with states first and T = 0 for the algebraic variables.

    The rows `angle` and `voltage` of F are the active and reactive power that leaves each bus.
    """

    def __init__(self, grid: Grid, point: OperatingPoint) -> None:
        self.system = system = build_system(grid, point)
        dae = system.dae
        self.names: list[str] = dae.xy_name
        self.start: Floats = dae.xy
        self.time_constant: Floats = np.concatenate([dae.Tf, np.zeros(dae.m)])
        self.may_start_moving: list[int] = system.no_check_init
        self.angle, self.voltage = self._address(system.Bus.a), self._address(system.Bus.v)
        self._rate_limiters, self._windups = _parts(system, RateLimiter), _parts(system, AntiWindup)

        machines = list(system.SynGen.models.values())
        self.machine = _joined([m.idx.v for m in machines], int)  # generator positions
        self.rotor_angle = _joined([m.delta.a for m in machines], int)
        self.speed = _joined([m.omega.a for m in machines], int)
        self.inertia = _joined([np.full(m.n, np.inf) if m.class_name == "INFBUS" else m.M.v for m in machines], float)

    def _address(self, variable: Any) -> Ints:
        return variable.a + (self.system.dae.n if variable.v_code == "y" else 0)

    def switch(self, network: Topology) -> Flags:
        """Set the network's admittances and what is in service. Returns the variables that still take part."""
        system, live = self.system, np.zeros(len(self.start), bool)
        # Set here because ANDES adds 1e-8 to each impedance, and gives a line's to end the shunt of its from end.
        system.Shunt.g.v[:], system.Shunt.b.v[:] = network.shunt.real, network.shunt.imag
        if len(network.series):
            system.Line.ghk.v[:], system.Line.bhk.v[:] = network.series.real, network.series.imag
        status = dict.fromkeys(("ACNode", "StaticShunt", "FreqMeasurement"), network.bus_on)
        status |= {"ACLine": network.branch_on, "DynLoad": network.load_on}
        for model in system.models.values():
            model.ue.v[:] = on = status.get(model.group, network.unit_on)[model.idx.v]
            for variable in model.cache.vars_int.values():
                live[self._address(variable)] = on
        return live

    def evaluate(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """F with rate limits applied, and the lowest and highest values that non-windup limits allow each variable."""
        system, dae, models = self.system, self.system.dae, self.system.models
        dae.x[:], dae.y[:] = z[: dae.n], z[dae.n :]
        system.vars_to_models()
        dae.clear_fg()
        for model in models.values():
            if model.services_var:  # flags and services may each depend on the other
                model.l_update_var(dae.t)
                model.s_update_var()
            model.l_update_var(dae.t)
            model.f_update()
        for limiter in self._rate_limiters:
            RateLimiter.check_eq(limiter)
        lowest, highest = np.full(len(z), -np.inf), np.full(len(z), np.inf)
        for limiter in self._windups:
            state, limiter.zi[:] = limiter.state, 1
            for bound, sign, side in _bounds(limiter):
                (lowest if side < 0 else highest)[state.a] = sign * bound.v
                flag = limiter.zl if side < 0 else limiter.zu
                flag[:] = (side * (state.v - sign * bound.v) >= 0) & (side * state.e >= 0)
                limiter.zi *= 1 - flag
        system.g_update(models)
        system._e_to_dae()
        return np.concatenate([dae.f, dae.g]), lowest, highest

    def jacobian(self) -> tuple[Ints, Ints, Floats]:
        """The rows, columns and values of dF/dz at the point last evaluated. Repeated entries add up."""
        n, entries = self.system.dae.n, []
        for model in self.system.models.values():
            model.j_update()
            for name in ("fx", "fy", "gx", "gy", "fxc", "fyc", "gxc", "gyc"):
                for rows, columns, values in model.triplets.zip_ijv(name):
                    entries.append((rows + n * (name[0] == "g"), columns + n * (name[1] == "y"), values))
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        free = np.ones(len(self.start))
        for limiter in self._rate_limiters:
            free[limiter.u.a] *= (limiter.zlr == 0) & (limiter.zur == 0)
        return rows, columns, values * free[rows]


def _joined(parts: list[Any], kind: type) -> Floats:
    return np.concatenate([[], *parts]).astype(kind)
