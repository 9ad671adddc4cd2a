"""What the models of a converter plant share. All work in per unit of the unit's rating, as their diagrams do."""

from itertools import pairwise
from typing import Any

from andes.core import AntiWindup, ExtAlgeb, ExtService, HardLimiter, IdxParam, State

from dsa.devices._control import Control, clip, ratio
from dsa.devices.groups import LINKED

GROUPS = LINKED | {"gen": "StaticGen", "bus": "Bus", "busr": "Bus", "busf": "FreqMeasurement", "line": "ACLine"}
# Stands for a zero time constant in a block that must keep a state, because it can be frozen or has a rate limit.
INSTANT_S = 0.0125


class PlantModel(Control):
    def __init__(self, system: Any, config: Any, group: str, *links: str) -> None:
        super().__init__(system, config, group, **{link: IdxParam(model=GROUPS[link]) for link in links})

    def read(self, link: str, *signals: str, constants: tuple[str, ...] = ()) -> None:
        """Use another device's signals and constants under their own names."""
        for kind, names in ((ExtAlgeb, signals), (ExtService, constants)):
            for name in names:
                setattr(self, name, kind(model=GROUPS[link], src=name, indexer=getattr(self, link)))

    def add_to(self, link: str, signal: str, change: str) -> None:
        """Move another device's signal by `change`."""
        setattr(self, signal, ExtAlgeb(model=GROUPS[link], src=signal, indexer=getattr(self, link), e_str=change))

    def state(self, name: str, force: str, initial: str, time_s: str = "1", used: str = "1") -> None:
        """`time_s` × d(name)/dt = `force`. Where the flag `used` is 0 it is a constant, and costs nothing."""
        self.constants(**{f"{name}_0": initial, f"{name}_T": f"({used}) * ({time_s})"})
        equation = f"({used}) * ({force}) + (1 - ({used})) * ({name}_0 - {name})"
        setattr(self, name, State(v_str=f"{name}_0", e_str=equation, t_const=getattr(self, f"{name}_T")))

    def lag(self, name: str, source: str, initial: str, time_s: str, used: str = "1") -> None:
        self.state(name, f"{source} - {name}", initial, time_s, used)

    def confine(self, state: str, lower: str, upper: str) -> None:
        """Non-windup limits."""
        setattr(self, f"{state}_limit", AntiWindup(*(getattr(self, name) for name in (state, lower, upper))))

    def admit(self, initial: str, lower: str | None, upper: str | None) -> None:
        """Have the engines widen these limits, and say so, if the constant `initial` lies outside them."""
        bounds = (getattr(self, name) if name else 0 for name in (lower, upper))
        limiter = HardLimiter(getattr(self, initial), *bounds, no_lower=not lower, no_upper=not upper)
        setattr(self, f"{initial}_limit", limiter)

    def pi(
        self,
        name: str,
        error: str,
        gains: tuple[str, str],
        limits: tuple[str, str],
        initial: str,
        running: str = "1",
        used: str = "1",
    ) -> None:
        """A PI controller whose integral and output both keep within `limits`. It integrates while `running` is 1."""
        self.state(f"{name}_integral", f"{running} * {gains[1]} * ({error})", initial, used=used)
        self.confine(f"{name}_integral", *limits)
        self.signal(f"{name}_sum", f"{gains[0]} * ({error}) + {name}_integral", initial)
        self.signal(name, clip(f"{name}_sum", *limits), initial)

    def table(self, name: str, points: list[tuple[str, str]]) -> str:
        """Straight lines through `points`, level beyond them, as a template for the argument.

        Points that do not rise in x are unused, as trailing zeros in a record are.
        """
        terms = [points[0][1]]
        for k, ((x1, y1), (x2, y2)) in enumerate(pairwise(points)):
            self.constants(
                **{f"{name}_end{k}": f"{x2} + 1e-3 * Indicator(Abs({x2} - {x1}) <= 0) * Indicator({x1} > 0)"}
            )
            self.constants(**{f"{name}_slope{k}": ratio(f"{y2} - {y1}", f"({name}_end{k} - {x1})")})
            terms.append(f"{name}_slope{k} * ({clip('{0}', x1, f'{name}_end{k}')} - {x1})")
        return f"({' + '.join(terms)})"


def at_least_instant(time_s: str) -> str:
    return f"{time_s} + {INSTANT_S} * Indicator({time_s} <= 0)"


def ordered(*pairs: tuple[str, str]) -> dict[str, str]:
    """Entries of `impossible` for pairs of a lower and an upper limit."""
    return {f"{upper} < {lower}": f"{upper} is below {lower}" for lower, upper in pairs}


def switches(*flags: str) -> dict[str, str]:
    """Entries of `impossible` for flags."""
    return {f"Abs({flag} * ({flag} - 1)) > 0": f"{flag} must be 0 or 1" for flag in flags}
