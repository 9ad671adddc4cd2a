"""Datasets whose every case is judged by the criteria."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dsa.analysis.criteria import Criteria
from dsa.arrays import Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, Simulator


@dataclass(frozen=True, eq=False)
class JudgedRecipe(Recipe):
    """Its rows gain `secure`, `violations` and `where`."""

    criteria: Criteria = field(default_factory=Criteria)

    @property
    def extra_settings(self) -> dict[str, Any]:
        return {"criteria": self.criteria.model_dump()}

    def run(self, simulator: Simulator, case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        shard = super().run(simulator, case_ids, fatal)
        return replace(shard, rows=shard.rows.join(self.criteria.verdicts(shard.rows)))
