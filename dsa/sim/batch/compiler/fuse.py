"""Reading ANDES declarations, and joining the devices of a unit into one set of equations."""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from andes.core import discrete, param, service, var
from andes.core.observable import Observable

from dsa.devices.catalogue import model_class
from dsa.errors import InputError
from dsa.sim.batch.compiler.unit import OWN_BUS, Limit, Parameter, Unit

BUS_MODELS = ("Bus", "ACNode")
LINE_MODELS = ("Line", "ACLine")
FREQUENCY_MODELS = ("FreqMeasurement", "BusFreq", "BUSFREQ")
# The same for every device of a unit. Devices are always online here: the kernels switch whole units.
SHARED = {"u": "1", "ue": "1", "gammap": "1", "gammaq": "1", "fn": "sys_f", "Sn": "rating_mva", "Vn": "base_kv"}
PART_NAME = re.compile(r"\b[A-Z]\w*_\w+")  # MODEL_name
GLOBALS = ("pi", "sys_f", "sys_mva")
RATING_POWERS = {"power": 1, "current": 1, "y": 1, "ipower": -1, "z": -1}
COMPARISONS = {
    "Lt": "less({0}, {1})",
    "Gt": "less({1}, {0})",
    "LtE": "(1 - less({1}, {0}))",
    "GtE": "(1 - less({0}, {1}))",
    "Eq": "equal({0}, {1})",
    "NotEq": "(1 - equal({0}, {1}))",
}
BINARY = {
    "Abs": "abs({0})",
    "Max": "maximum({0}, {1})",
    "Min": "minimum({0}, {1})",
    "And": "({0} * {1})",
    "BitAnd": "({0} * {1})",
    "Or": "maximum({0}, {1})",
    "BitOr": "maximum({0}, {1})",
    "Le": COMPARISONS["LtE"],
    "Ge": COMPARISONS["GtE"],
    "Ne": COMPARISONS["NotEq"],
    "safe_div": "where({1}, {0} / ({1} + equal({1}, 0)), 0)",
    **COMPARISONS,
}
ARITHMETIC = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "Pow": "**", "USub": "-", "UAdd": "+"}


def fuse(models: tuple[str, ...]) -> Unit:
    fusion = _Fusion(models)
    for prefix, device in fusion.devices.items():
        _Reader(fusion, prefix, device).read()
    return fusion.finish()


class _Fusion:
    def __init__(self, models: tuple[str, ...]) -> None:
        self.unit = Unit(models=models)
        self.devices = {name: model_class(name)(None, None) for name in models}
        self.groups = {device.group: name for name, device in self.devices.items()}
        self.unit.machine = self.groups.get("SynGen")
        self.aliases: dict[str, str] = {}
        self.additions: list[tuple[dict[str, str], str, str]] = []  # terms that one device adds to another's
        for name in models:
            self._attach_meters(name)

    def _attach_meters(self, owner: str) -> None:
        device = self.devices[owner]
        for index in {v.indexer.name for v in device.algebs_ext.values() if v.model in FREQUENCY_MODELS}:
            self.devices[f"{owner}_{index}"] = model_class("BUSFREQ")(None, None)
            remote = index.replace("busf", "busr")
            self.aliases[f"{owner}_{index}_bus"] = f"{owner}_{remote}" if hasattr(device, remote) else OWN_BUS

    def resolve(self, name: str) -> str:
        name, _, quantity = name.partition("__") if name.endswith(("__v", "__a")) else (name, "", "")
        target = self.resolve(self.aliases[name]) if name in self.aliases else name
        return f"{target}__{quantity}" if quantity else target

    def _resolved(self, expression: str) -> str:
        """With each name that one device gives to another's part replaced by that part's own."""
        return PART_NAME.sub(lambda name: self.resolve(name[0]), expression)

    def finish(self) -> Unit:
        for table, name, term in self.additions:
            target = self.resolve(name)
            if target.startswith(f"{OWN_BUS}__"):
                table, target = self.unit.power_drawn, target[-1]
            table[target] = f"{table[target]} + {term}"
        unit, resolved = self.unit, self._resolved
        for expressions in (unit.initial, unit.equations, unit.time_constants, unit.power_drawn):
            expressions.update({name: resolved(text) for name, text in expressions.items()})
        for state, (lower, upper) in unit.state_limits.items():
            unit.state_limits[state] = lower and resolved(lower), upper and resolved(upper)
        for limit in unit.limits:
            limit.name, limit.variable = resolved(limit.name), resolved(limit.variable)
        for rules in (unit.impossible, unit.moved):
            rules[:] = [(model, resolved(condition), message) for model, condition, message in rules]
        unit.terminals = list(dict.fromkeys(map(resolved, unit.terminals)))
        for terminal in unit.terminals:
            unit.initial |= {f"{terminal}__{src}": f"lookup('Bus', '{src}', {terminal})" for src in "va"}
        return unit


class _Reader:
    """Adds one device to the unit."""

    def __init__(self, fusion: _Fusion, prefix: str, device: Any) -> None:
        self.fusion, self.unit, self.prefix, self.device = fusion, fusion.unit, prefix, device

    def read(self) -> None:
        readers: list[tuple[Any, Callable[[str, Any], None]]] = [
            ((param.ExtParam, service.ExtService, var.ExtVar), self.external),
            (param.IdxParam, self.link),
            (param.NumParam, self.parameter),
            ((var.State, var.Algeb), self.variable),
            (Observable, lambda name, part: self.define(name, self.text(part.e_str))),
            (service.BaseService, self.service),
            (discrete.Discrete, self.discrete),
        ]
        for _, reader in readers:  # kind by kind, because limiters change the equations of variables
            for name, part in vars(self.device).items():
                if name not in SHARED and next((r for k, r in readers if isinstance(part, k)), None) == reader:
                    reader(f"{self.prefix}_{name}", part)
        for kind, rules in (("impossible", self.unit.impossible), ("moved", self.unit.moved)):
            rules += [
                (self.prefix, self.text(test), message) for test, message in getattr(self.device, kind, {}).items()
            ]

    def refuse(self, name: str, part: Any) -> InputError:
        return InputError(f"the batch engine cannot run {self.prefix}: {name} is a {type(part).__name__}")

    def text(self, expression: Any) -> str:
        """A declaration's string, number or named part, in the compiler's own names and functions."""
        source = str(getattr(expression, "name", expression)) if expression is not None else "0"
        return self.translate(ast.parse(source.strip() or "0", mode="eval").body)

    def translate(self, node: Any) -> str:
        go = self.translate
        match node:
            case ast.Constant(value):
                return repr(int(value) if isinstance(value, bool) else value)
            case ast.Name(name):
                return SHARED.get(name, name if name in GLOBALS else f"{self.prefix}_{name}")
            case ast.UnaryOp(op, operand):
                return f"({ARITHMETIC.get(type(op).__name__, '1 - ')}{go(operand)})"
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                kind = type(op).__name__
                return (BINARY.get(kind) or f"({{0}} {ARITHMETIC[kind]} {{1}})").format(go(left), go(right))
            case ast.BoolOp(op, values):
                return reduce(BINARY[type(op).__name__].format, map(go, values))
            case ast.Call(ast.Name("Indicator"), [condition]):
                return go(condition)
            case ast.Call(ast.Name("Piecewise"), pieces):
                result = "0"
                pairs: list[Any] = pieces
                for piece, test in reversed([map(go, pair.elts) for pair in pairs]):
                    result = piece if test == "1" else f"where({test}, {piece}, {result})"
                return result
            case ast.Call(ast.Name(function), [first, *rest]) if function in BINARY:
                return reduce(BINARY[function].format, map(go, rest or [first]), go(first))
            case ast.Call(ast.Name(function), arguments):
                return f"{function}({', '.join(map(go, arguments))})"
        raise InputError(f"the batch engine cannot read {ast.unparse(node)!r} in {self.prefix}")

    def define(self, name: str, value: str, initial: str | None = None) -> None:
        self.unit.equations[name] = f"{value} - {name}"
        self.unit.initial[name] = initial or value

    def parameter(self, name: str, part: Any) -> None:
        power = sum(power for base, power in RATING_POWERS.items() if part.get_property(base))
        default = 0.0 if part.default is None else float(part.default)
        self.unit.parameters[name] = Parameter(model=self.prefix, name=part.name, default=default, rating_power=power)

    def link(self, name: str, part: Any) -> None:
        if part.name == "bus":
            self.fusion.aliases.setdefault(name, OWN_BUS)
        elif part.model in BUS_MODELS + LINE_MODELS:
            self.unit.parameters[f"{name}_given"] = Parameter(model=self.prefix, name=part.name, default=None)
            fallback = OWN_BUS if part.model in BUS_MODELS else "nan"
            self.unit.initial[name] = f"where(isnan({name}_given), {fallback}, {name}_given)"

    def variable(self, name: str, part: Any) -> None:
        if part.v_iter is not None:
            raise InputError(f"the batch engine cannot run {self.prefix}: {part.name} is initialised by iteration")
        self.unit.initial[name] = self.text(part.v_str)
        self.unit.equations[name] = self.text(part.e_str)
        if isinstance(part, var.State):
            self.unit.time_constants[name] = "1" if part.t_const is None else self.text(part.t_const)

    def external(self, name: str, part: Any) -> None:
        index = self.text(part.indexer)
        if part.model in BUS_MODELS and part.src in ("v", "a"):
            self.unit.terminals.append(index)
            target = f"{index}__{part.src}"
        elif part.model in (*BUS_MODELS, *LINE_MODELS, "StaticGen"):
            model = "Bus" if part.model in BUS_MODELS else "Line" if part.model in LINE_MODELS else part.model
            self.unit.initial[name] = f"lookup('{model}', '{part.src}', {'None' if model == 'StaticGen' else index})"
            return
        else:
            owner = index if part.model in FREQUENCY_MODELS else self.sibling(part)
            target = SHARED.get(part.src, f"{owner}_{part.src}") if owner else repr(part.default or 0)
        if isinstance(part, service.ExtService):
            self.unit.initial[name] = target
            return
        self.fusion.aliases[name] = target
        if isinstance(part, var.ExtVar):
            if part.e_str not in (None, "", "0"):
                self.fusion.additions.append((self.unit.equations, target, self.text(part.e_str)))
            if part.v_str is not None:
                self.fusion.additions.append((self.unit.initial, target, self.text(part.v_str)))

    def sibling(self, part: Any) -> str | None:
        """The device of this unit that an external part refers to."""
        if part.indexer is self.device.idx:
            return self.prefix
        found = part.model if part.model in self.fusion.devices else self.fusion.groups.get(part.model)
        if found is None and not part.allow_none:
            raise InputError(f"{self.prefix} needs a {part.model} model on the same unit")
        return found

    def service(self, name: str, part: Any) -> None:
        if isinstance(part, service.VarService) and part.v_str is not None:
            self.define(name, self.text(part.v_str))
        elif isinstance(part, service.ConstService) and part.v_str is not None:
            self.unit.initial[name] = self.text(part.v_str)
        elif isinstance(part, service.FlagValue):
            self.unit.initial[name] = f"where(equal({self.text(part.u)}, {part.value}), {part.flag}, {1 - part.flag})"
        elif isinstance(part, service.DataSelect):
            given = f"{self.text(part.optional)}_given"
            self.unit.initial[name] = f"where(isnan({given}), {self.text(part.fallback)}, {given})"
        elif not isinstance(part, service.InitChecker | service.DeviceFinder | service.BackRef):
            raise self.refuse(name, part)

    def discrete(self, name: str, part: Any) -> None:
        u = self.text(part.u)
        if isinstance(part, discrete.Switcher):
            self.unit.initial |= {f"{name}_s{k}": f"equal({u}, {option})" for k, option in enumerate(part.options)}
        elif isinstance(part, discrete.LessThan | discrete.IsEqual):
            kind = "Eq" if isinstance(part, discrete.IsEqual) else "LtE" if part.equal else "Lt"
            test = COMPARISONS[kind].format(u, self.text(part.bound)) if part.enable else str(part.z1[0])
            for flag, value in ((f"{name}_z1", test), (f"{name}_z0", f"(1 - {test})")):
                if part.cache or not part.enable:
                    self.unit.initial[flag] = value
                else:
                    self.define(flag, value)
        elif type(part) not in LIMITERS:
            raise self.refuse(name, part)
        if isinstance(part, discrete.RateLimiter) and part.enable:
            self.limit_rate(u, part)
        if isinstance(part, discrete.Limiter):
            self.limit(name, u, part)

    def limit_rate(self, state: str, part: Any) -> None:
        for side, function in (("lower", "maximum"), ("upper", "minimum")):
            if not getattr(part, f"rate_no_{side}"):
                rate, condition = self.unit.equations[state], getattr(part, f"rate_{side}_cond")
                active = "1" if getattr(condition, "name", None) in (None, "None") else self.text(condition)
                limited = f"{function}({rate}, {self.text(getattr(part, f'rate_{side}'))})"
                self.unit.equations[state] = f"where({active}, {limited}, {rate})"

    def limit(self, name: str, u: str, part: Any) -> None:
        winds_up = not isinstance(part, discrete.AntiWindup)
        if not winds_up and (part.state is not part.u or u not in self.unit.time_constants):
            raise self.refuse(name, part)
        bounds: list[str | None] = []
        for side, flag, inclusive, strict in (("lower", "zl", "LtE", "Lt"), ("upper", "zu", "GtE", "Gt")):
            given, sign = getattr(part, side), getattr(part, f"sign_{side}").v
            if getattr(part, f"no_{side}") or not part.enable:
                bounds.append(None)
                self.unit.initial[f"{name}_{flag}"] = "0"
                continue
            bounds.append(bound := f"({sign} * {self.text(given)})")
            beyond = COMPARISONS[inclusive if part.equal else strict].format(u, bound)
            if not winds_up:
                beyond += " * " + COMPARISONS[inclusive].format(f"({self.unit.equations[u]})", 0)
            widens = part.allow_adjust and sign == 1 and type(given) in CONSTANT_PARTS
            if widens:
                self.unit.limits.append(Limit(name=self.text(given), variable=u, is_upper=side == "upper"))
            self.define(f"{name}_{flag}", beyond, "0" if widens or not winds_up else None)
        self.define(f"{name}_zi", f"(1 - maximum({name}_zl, {name}_zu))")
        if not winds_up:
            self.unit.state_limits[u] = (bounds[0], bounds[1])


LIMITERS = (
    discrete.Limiter,
    discrete.HardLimiter,
    discrete.DeadBand,
    discrete.AntiWindup,
    discrete.RateLimiter,
    discrete.AntiWindupRate,
)
CONSTANT_PARTS = (param.NumParam, service.ConstService, service.PostInitService)
