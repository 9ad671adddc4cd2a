"""The modes of a grid at any operating point. An engine has those of the base point only."""

from dsa.sim.batch.groups import groups_of
from dsa.sim.batch.initial import Points, families
from dsa.sim.batch.modes import Linearisation


def linearise(grid, point):
    base = Points.of([point])
    return Linearisation(grid, point, [group for family in families(grid) for group in groups_of(family, base)])
