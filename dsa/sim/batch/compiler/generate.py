"""Sorting and solving a unit's equations into straight-line code."""

from functools import cache, reduce
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import sympy as sp
from scipy.sparse import csgraph, csr_array
from sympy.printing.str import StrPrinter
from sympy.solvers.solveset import NonlinearError

from dsa.errors import InputError
from dsa.sim.batch.compiler.unit import FUNCTIONS, OWN_BUS, Program, Unit


def _folding(name: str) -> Any:
    """A function that SymPy leaves alone unless its arguments are numbers. Its own Piecewise and Max are slow."""

    def evaluate(_: Any, *arguments: Any) -> Any:
        if name == "where" and (arguments[0].is_number or arguments[1] == arguments[2]):
            return arguments[1] if arguments[0] != 0 else arguments[2]
        if all(argument.is_number for argument in arguments):
            return sp.nsimplify(float(FUNCTIONS[name](*map(float, arguments))), rational=True)
        return None

    return type(name, (sp.Function,), {"eval": classmethod(evaluate), "is_real": True})


OWN = [_folding(name) for name in ("where", "less", "equal", "minimum", "maximum", "atan2")]
where, less, equal, minimum, maximum, atan2 = OWN
SYMBOLIC = {
    **{name: getattr(sp, name) for name in ("sin", "cos", "exp", "log", "sqrt", "re", "im", "pi")},
    **{function.__name__: function for function in OWN},
    "abs": sp.Abs,
    "sign": lambda x: less(0, x) - less(x, 0),
    "tan": lambda x: sp.sin(x) / sp.cos(x),
    "atan": lambda x: atan2(x, 1),
}


@cache
def symbol(name: str) -> Any:
    return sp.Symbol(name, real=True)


@cache
def parse(text: str) -> Any:
    code = compile(text, "<declaration>", "eval")
    return sp.sympify(eval(code, {name: SYMBOLIC.get(name) or symbol(name) for name in code.co_names}))


def generate(unit: Unit, folded: dict[str, float], local: list[str]) -> Program:
    known = {symbol(name): sp.Integer(int(value)) for name, value in folded.items()}
    known |= {symbol(f"{t}__{part}"): symbol(f"{OWN_BUS}__{part}") for t in local for part in "va"}
    terminals = [terminal for terminal in unit.terminals if terminal not in local]

    def read(text: str) -> Any:
        return _in_rectangular(parse(text).xreplace(known))

    residuals, rates = {}, {}
    held: dict[str, Any] = {}
    for name, text in unit.equations.items():
        own, equation, time_constant = symbol(name), read(text), read(unit.time_constants.get(name, "0"))
        bounds = [None if bound is None else read(bound) for bound in unit.state_limits.get(name, (None, None))]
        free = symbol(f"{name}__free") if name in unit.state_limits else own
        if free != own:
            residuals[own] = _clip(free, *bounds) - own
        if time_constant == 0:
            residuals[free] = equation.xreplace({own: free})
            continue
        rate = symbol(f"{name}__rate")
        residuals[rate] = equation / time_constant - rate
        held[name], rates[name] = free, _stop_at(rate, free, *bounds)

    for terminal in terminals:
        v, a, vr, vi = (symbol(f"{terminal}__{part}") for part in ("v", "a", "vr", "vi"))
        residuals[v] = sp.sqrt(vr**2 + vi**2 + 1e-18) - v
        if any(equation.has(a) for equation in residuals.values()):
            raise InputError(f"{' + '.join(unit.models)}: a bus angle wraps, so only its sine or cosine may be used")

    p, q = (read(unit.power_drawn[part]) for part in "av")
    v, vr, vi = (symbol(f"{OWN_BUS}__{part}") for part in ("v", "vr", "vi"))
    current = [-(p * vr + q * vi) / v**2, (q * vr - p * vi) / v**2]
    assignments = _solve(residuals, unit)
    reads = {target: [value] for target, value in assignments} | {
        held[name]: [rates[name], symbol(name)] for name in held
    }
    rotor = [symbol(f"{unit.machine}_{state}") for state in ("delta", "omega")]
    needed = _reached([*current, *rotor], reads)
    states = [name for name in held if held[name] in needed]
    voltages = [[symbol(f"{terminal}__{part}") for part in ("vr", "vi")] for terminal in terminals]
    source, constants = _write(
        " + ".join(unit.models),
        [held[name] for name in states],
        voltages,
        [(target, value) for target, value in assignments if target in needed],
        [
            [symbol(name) for name in states],
            [rates[name] for name in states],
            current,
            [symbol(f"{name}__rate") for name in states],
        ],
    )
    return Program(source=source, states=states, constants=constants, terminals=terminals)


def _clip(value: Any, lower: Any, upper: Any) -> Any:
    value = value if upper is None else minimum(value, upper)
    return value if lower is None else maximum(value, lower)


def _stop_at(rate: Any, state: Any, lower: Any, upper: Any) -> Any:
    """Anti-windup: a state at its limit moves no further out."""
    rate = rate if upper is None else where(less(state, upper), rate, minimum(rate, 0))
    return rate if lower is None else where(less(lower, state), rate, maximum(rate, 0))


@cache
def _in_rectangular(expression: Any) -> Any:
    """Take bus angles out of sines and cosines. The network gives vr and vi, so no arctangent is needed."""

    def expand(function: Any, argument: Any) -> Any:
        for angle in sorted(argument.free_symbols, key=str):
            turns = argument.coeff(angle)
            if angle.name.endswith("__a") and turns in (1, -1):
                v, vr, vi = (symbol(angle.name[:-1] + part) for part in ("v", "vr", "vi"))
                sine, cosine = (expand(f, argument - turns * angle) for f in (sp.sin, sp.cos))
                top = sine * vr + turns * cosine * vi if function is sp.sin else cosine * vr - turns * sine * vi
                return top / v
        return function(argument)

    return expression.replace(lambda e: isinstance(e, sp.sin | sp.cos), lambda e: expand(e.func, e.args[0]))


def _solve(residuals: dict[Any, Any], unit: Unit) -> list[tuple[Any, Any]]:
    """Assignments in an order that can run: the system's block triangular form, with each block solved."""
    unknowns, equations = list(residuals), list(residuals.values())
    symbols = [equation.free_symbols for equation in equations]
    uses = np.array([[unknown in used for unknown in unknowns] for used in symbols])
    solved_by = csgraph.maximum_bipartite_matching(csr_array(uses), perm_type="row")
    if (solved_by < 0).any():
        names = ", ".join(unknowns[k].name for k in np.flatnonzero(solved_by < 0))
        raise InputError(f"{' + '.join(unit.models)}: with these zero parameters, no equation determines {names}")
    needs = uses[solved_by]
    count, block = csgraph.connected_components(csr_array(needs), connection="strong")
    earlier = {b: set(block[needs[block == b].any(axis=0)].tolist()) - {b} for b in range(count)}
    assignments: list[tuple[Any, Any]] = []
    for b in TopologicalSorter(earlier).static_order():
        members = np.flatnonzero(block == b)
        targets = tuple(unknowns[k] for k in members)
        try:
            values = _solve_block(tuple(equations[k] for k in solved_by[members]), targets)
        except NonlinearError:
            names = ", ".join(target.name for target in targets)
            raise InputError(f"these zero time constants leave a nonlinear algebraic loop through {names}") from None
        assignments += zip(targets, values, strict=True)
    return assignments


@cache
def _solve_block(equations: tuple[Any, ...], unknowns: tuple[Any, ...]) -> list[Any]:
    matrix, right = sp.linear_eq_to_matrix(list(equations), list(unknowns))
    if len(unknowns) == 1:
        return [right[0] / matrix[0]]
    # Cramer's rule needs no pivot, which could be zero for some units.
    return list(matrix.adjugate() / matrix.det(method="berkowitz") * right)


def _reached(expressions: list[Any], reads: dict[Any, list[Any]]) -> set[Any]:
    """The symbols that the expressions depend on. A branch that a flag has switched off is not among them."""
    reached: set[Any] = set()
    while expressions:
        new = expressions.pop().free_symbols - reached
        reached |= new
        expressions += [value for name in new for value in reads.get(name, [])]
    return reached


class _Printer(StrPrinter):
    def _print_Abs(self, expression: Any) -> str:
        return f"abs({self._print(expression.args[0])})"

    def _print_Float(self, expression: Any) -> str:
        return repr(float(expression))


@cache
def _text(expression: Any) -> str:
    return _Printer({"order": "none"}).doprint(expression)


def _write(
    title: str, states: list[Any], voltages: list[list[Any]], assignments: list[Any], results: list[list[Any]]
) -> tuple[str, list[str]]:
    """The source, and the expressions of its constants: whatever does not change in a run is computed before it."""
    changing = {*states, *(part for voltage in voltages for part in voltage)}
    steady: dict[Any, Any] = {}
    constants: dict[Any, Any] = {}

    def hoist(expression: Any) -> Any:
        if expression.is_number:
            return expression if expression.is_Integer else expression.evalf(17)
        if not expression.free_symbols & changing:
            return constants.setdefault(
                expression, expression if expression.is_Symbol else symbol(f"k{len(constants)}")
            )
        if expression.is_Add or expression.is_Mul:
            fixed = [part for part in expression.args if not part.free_symbols & changing]
            moving = [hoist(part) for part in expression.args if part not in fixed]
            return expression.func(hoist(expression.func(*fixed)), *moving)
        if expression.is_Pow and expression.exp.is_Rational:
            return hoist(expression.base) ** expression.exp
        return expression.func(*map(hoist, expression.args)) if expression.args else expression

    def listed(items: list[Any]) -> str:
        return "[" + ", ".join(map(_text, items)) + "]"

    body = []
    for target, value in assignments:
        value = value.xreplace(steady)
        if value.free_symbols & changing:
            body.append(f"{target} = {_text(hoist(value))}")
            changing.add(target)
        else:
            steady[target] = value
    returned = [listed([hoist(value.xreplace(steady)) for value in result]) for result in results]
    lines = [
        f'"""{title}"""',
        f"{listed(states)} = states",
        f"[{', '.join(map(listed, voltages))}] = voltages",
        f"{listed(list(constants.values()))} = constants",
        *(f"# {name} = {_text(value)}" for value, name in constants.items() if name != value),
        *body,
        f"return {', '.join(returned)}",
    ]
    source = reduce("{}\n    {}".format, lines, "def equations(states, constants, voltages):")
    return source + "\n", [_text(value) for value in constants]
