from dsa.data.simulate import Recipe
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings


class SmallShards(Recipe):
    batch_size = 20


def small_recipe(seed=0, kind=SmallShards, study=Study, **settings):
    return kind(study([read_bundled("ieee9")]), seed, SimulationSettings(**{"duration_s": 2.5} | settings))
