"""A four-bus case, written out as any version of RAW, with any section changed."""

import numpy as np

from dsa.grids.readers.psse.raw_sections import SECTIONS, SWITCHES

GENROU = "8 0.03 0.4 0.05 6.5 0 1.8 1.7 0.3 0.55 0.25 0.2 0 0"
DYR = f"""\
1 'GENROU' 1 {GENROU} /
1 'SEXS' 1 0.1 10 100 0.1 0 3 /
2 'GENCLS' G1 4 1 /
"""


def generator(version, bus, unit, p=0, q=0, v=1.0, remote=0, step_up=(0, 0, 1), status=1, wind=(0, 1)):
    node, baseload = ("0,", "0,") if version == 35 else ("", "")
    return (
        f"{bus},'{unit}',{p},{q},300,-200,{v},{remote},{node}200,0.002,0.25,{','.join(map(str, step_up))},{status},100,"
        f"180,10,{baseload}1,1.0,0,1,0,1,0,1,{wind[0]},{wind[1]}"
    )


def line(version, start, end, circuit="1", x=0.1, shunts="0,0,0,0", status=1):
    ratings = "'name'" + ",0" * 12 if version >= 34 else "0,0,0"
    return f"{start},{end},'{circuit}',{x / 10},{x},{x / 2},{ratings},{shunts},{status},1,0,1,1"


def winding(version, ratio=1.0, kv=0, shift=0, table=0):
    ratings, node = ",0" * (12 if version >= 34 else 3), ",0" * (version == 35)
    return f"{ratio},{kv},{shift}{ratings},0,0{node},1.1,0.9,1.1,0.9,33,{table},0,0,0"


def transformer(version, codes="1,1,1", magnetising="0,0", z="0,0.05,100", first=None, second="1.0,0"):
    return [f"3,4,0,'T1',{codes},{magnetising},2,'name',1,1,1", z, first or winding(version), second]


def three_winding(version, status=1, codes="1,1,1", ratios=(1, 1, 1)):
    first = f"2,3,4,'W',{codes},0.001,-0.004,2,'name',{status},1,1"
    return [first, "0,0.10,100,0,0.16,100,0,0.20,100,1.0,0", *(winding(version, ratio) for ratio in ratios)]


def raw_text(version=33, hz=60, **changed):
    sections = {
        "bus": [
            "1,'ONE',230,3,1,1,1,1.0,0",
            "2,'TWO',230,2,1,1,1,1.0,0",
            "3,'THREE',230,1,1,1,1,0.95,0",
            "4,'FOUR',20",
        ],
        "load": ["3,'1',1,1,1,100,30,0,0,0,0,1,1", "4,'1',1,1,1,20,5,0,0,0,0,1,1"],
        "generator": [generator(version, 1, "1 ", 60), generator(version, 2, "G1", 60)],
        "branch": [line(version, 1, 2), line(version, 1, 3), line(version, 2, 3), line(version, 2, 3, "2", 0.2)],
        "transformer": transformer(version),
    }
    for name, records in changed.items():
        more = name.removeprefix("more_")
        sections[more] = (sections[more] if more != name else []) + records
    lines = [f"0, 100.0, {version}, 0, 0, {hz} / saved today", "A title", ""]
    if version >= 34:
        lines = ["@!IC,SBASE,REV", *lines, "GENERAL, THRSHZ=0.0001", "0 / END OF SYSTEM-WIDE DATA", "@! I,'NAME'"]
    for name in SECTIONS:
        if name != SWITCHES or version >= 34:
            lines += [*sections.get(name.lower().replace(" ", "_").replace("-", "_"), []), f"0 / END OF {name} DATA"]
    return "\n".join([*lines, "Q", ""])


def solved_buses(voltage):
    """The bus records, with a solution stored in them."""
    buses = zip((1, 2, 3, 4), (230, 230, 230, 20), (3, 2, 1, 1), voltage, strict=True)
    return [f"{n},'',{kv},{kind},1,1,1,{abs(v)},{np.angle(v, deg=True)}" for n, kv, kind, v in buses]
