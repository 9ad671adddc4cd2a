"""The compiler's stages, behind the cache. ANDES and SymPy are imported only when something is not in it."""

from functools import cache

from dsa.sim.batch.compiler.cache import cached
from dsa.sim.batch.compiler.unit import Program, Unit


@cache
def unit_of(models: tuple[str, ...]) -> Unit:
    def make() -> bytes:
        from dsa.sim.batch.compiler.fuse import fuse

        return fuse(models).model_dump_json().encode()

    return Unit.model_validate_json(cached("unit.json", models, make))


def program_of(unit: Unit, folded: dict[str, float], local: list[str]) -> Program:
    """`folded` gives the constants to build in, and `local` the terminals that are the unit's own bus."""

    def make() -> bytes:
        from dsa.sim.batch.compiler.generate import generate

        return generate(unit, folded, local).model_dump_json().encode()

    return Program.model_validate_json(cached("program.json", (unit.models, folded, local), make))
