"""The grids that come with the package, as NumPy archives written by tools/make_bundled.py.

CREDITS.md says where each comes from, and under what licence.
"""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np

from dsa.errors import InputError
from dsa.grids.grid import Branches, Buses, Device, Generators, Grid

NAMES = ("ieee9", "ieee14", "ieee39", "ieee118", "ieee162", "activsg2000", "activsg10k")
FOLDER = Path(__file__).parent
TABLES = {"buses": Buses, "branches": Branches, "generators": Generators}


def read_bundled(name: str) -> Grid:
    if name not in NAMES:
        raise InputError(f"{name} is not a bundled grid. They are: {', '.join(NAMES)}.")
    with np.load(FOLDER / f"{name}.npz") as stored:
        header = json.loads(stored["header"].item())
        tables = {key: table(*(stored[f"{key}.{c.name}"] for c in fields(table))) for key, table in TABLES.items()}
        devices = [
            Device(model, int(generator), dict(zip(names, values, strict=True)))
            for model, names in header.pop("parameters").items()
            for generator, *values in stored[model].tolist()
        ]
    return Grid(name, **header, **tables, devices=tuple(sorted(devices, key=lambda device: device.generator)))
