"""What dear labels buy, with published dynamics as the other simulator's truth.

python -m benchmarks.models.labeller FOLDER SEED GRID.raw GRID.dyr [--typical] [OPTION ...]

The job is not told the exciters, governors and stabilisers of a third of the capacity, or with `--typical` any
dynamics. Its folders are carried by hand to our engine with the whole DYR file. The model is scored at 0.5 s on a fresh
dataset of that truth. Further options go to `transfer`, such as `--budget=0` for no labels and `--strategy=random`.
"""

import re
import subprocess
from pathlib import Path
from typing import Annotated

import cyclopts

import dsa as library
from benchmarks.models.transfer import FRESH, dsa, show
from benchmarks.usage import DSA
from dsa.devices.catalogue import folders
from dsa.grids.synthetic.guesses import with_unknown_controls

HIDDEN_SHARE = 1 / 3
RECORD = re.compile(r"^\s*(\d+)[ ,]+'(\w+) *'[ ,]+'?(\w+)", re.MULTILINE)


def hidden(grid, dyr, seed):
    """The DYR file's text, with names that no reader knows for the controls of some random machines."""
    units = {grid.generator_names[unit] for unit in with_unknown_controls(grid, HIDDEN_SHARE, seed).unknown}

    def renamed(record):
        bus, model, unit = record.groups()
        hide = f"{bus}:{unit}" in units and folders().get(model) in ("exciters", "governors", "stabilisers")
        return record[0].replace(model, f"VENDOR{model}") if hide else record[0]

    return RECORD.sub(renamed, dyr.read_text())


def answer(call, dyr):
    runs = library.simulate(library.load_grid(call / "case.raw", dyr, approximate=True), call / "contingencies.csv")
    runs.table[["name", "status"]].to_csv(call / "labels.csv", index=False)


def main(
    folder: Path,
    seed: int,
    raw: Path,
    dyr: Path,
    *options: Annotated[str, cyclopts.Parameter(allow_leading_hyphen=True)],
    typical: bool = False,
    cases: int = 6000,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (told := folder / "told.dyr").write_text(hidden(library.load_grid(raw, dyr, approximate=True), dyr, seed))
    study = [raw, "--approximate", "--mix=standard"]
    job = ["transfer", *study, "--typical-dynamics" if typical else f"--dyr={told}", "--ideal-pmus", "--by-hand"]
    job += [f"--out={folder / 'job'}", f"--seed={seed}", *options]
    if subprocess.run([DSA, *map(str, job)], stdout=subprocess.DEVNULL).returncode:
        for listed in folder.glob("job/labeller/carry-*/*/contingencies.csv"):
            if not listed.with_name("labels.csv").exists():
                answer(listed.parent, dyr)
    made = dsa(*job)
    print(made["labeller"], made["calibration"]["statement"], sep="\n")
    print({source["name"]: (source["distance"], source["loss"]) for source in made["sources"]})
    show("The job's own checks", made)
    fresh = [f"--dyr={dyr}", f"--cases={cases}", "--cases-per-point=6", f"--seed={seed + FRESH}"]
    dsa("simulate", *study, *fresh, f"--out={folder / 'fresh'}")
    show("Fresh cases of the truth", dsa("evaluate", made["model"], folder / "fresh"))


if __name__ == "__main__":
    cyclopts.run(main)
