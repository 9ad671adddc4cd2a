"""ANDES's groups of a unit's devices, and how they hang together. A unit has at most one device of each."""

from typing import NamedTuple


class Group(NamedTuple):
    noun: str
    link: str = ""  # the index parameter by which other devices name one of these
    parent: str = ""  # the group that it acts on. Those with none stand at a bus, and a unit has exactly one of them


GROUPS = {
    "SynGen": Group("a machine", "syn"),
    "RenGen": Group("a converter", "reg"),
    "DG": Group("a distributed generator"),
    "Exciter": Group("an exciter", "avr", "SynGen"),
    "TurbineGov": Group("a governor", "", "SynGen"),
    "PSS": Group("a stabiliser", "", "Exciter"),
    "VoltComp": Group("a voltage compensator", "", "Exciter"),
    "RenExciter": Group("an electrical control", "ree", "RenGen"),
    "RenPlant": Group("a plant control", "", "RenExciter"),
    "RenGovernor": Group("a drive train", "rego", "RenExciter"),
    "RenAerodynamics": Group("an aerodynamic model", "rea", "RenGovernor"),
    "RenPitch": Group("a pitch control", "rep", "RenAerodynamics"),
    "RenTorque": Group("a torque control", "", "RenPitch"),
}
SOURCES = [name for name, group in GROUPS.items() if not group.parent]
PARENTS = {name: group.parent for name, group in GROUPS.items() if group.parent}
LINKED = {group.link: name for name, group in GROUPS.items() if group.link}
