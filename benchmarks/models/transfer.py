"""What operators are told by a model from `dsa transfer`, through the installed command, on cases of a fresh seed.

python -m benchmarks.models.transfer FOLDER standard|field SEED GRID [--dyr FILE] [--approximate] [OPTION ...]

`standard` is that mix with ideal PMUs, scored at 0.5 s. `field` is the default job, scored at every look with ordinary
PMUs, and on events outside the mix. Further options go to `transfer`. The same command resumes.
"""

import json
import subprocess
from pathlib import Path
from typing import Annotated, Literal

import cyclopts
import numpy as np

from benchmarks.usage import DSA, usage
from dsa.api.common import study_of
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.load import load_grid
from dsa.grids.mix import OUTSIDE_KINDS, FieldMix
from dsa.sim.settings import SimulationSettings

FRESH = 1000  # is added to the seed
OUTSIDE_CASES = 600
TRANSMISSION_KV = 230
ORDINARY = ["--frame-rate=30", "--pmu-class=P", "--tve=0.5", "--missing-pmus=5"]


def dsa(*arguments):
    return json.loads(subprocess.run([DSA, *map(str, arguments), "--json"], check=True, stdout=subprocess.PIPE).stdout)


def write_pmus(grid, file):
    """A random quarter of the generator buses, and as many transmission buses."""
    rng, plants = np.random.default_rng(0), grid.generating_buses
    others = np.setdiff1d(np.flatnonzero((grid.buses.base_kv >= TRANSMISSION_KV) & (grid.buses.number > 0)), plants)
    chosen = np.concatenate([rng.choice(buses, len(plants) // 4, replace=False) for buses in (plants, others)])
    np.savetxt(file, np.sort(grid.buses.number[chosen]), "%d", header="bus", comments="")


def show(name, figures):
    unstable = figures["verdicts"]["unstable"]
    print(f"{name}: {unstable['stable']} of {sum(unstable.values()):,} unstable cases were called stable")
    print("  " + ", ".join(f"{key} {figures[key]}" for key in ("cases", "accuracy", "uncertain", "machine_named")))
    for part in (*figures["looks"], *figures["kinds"].items(), figures["doubts"], figures["unseen"]):
        print("  ", part)


def main(
    folder: Path,
    mix: Literal["standard", "field"],
    seed: int,
    grid: str,
    *options: Annotated[str, cyclopts.Parameter(allow_leading_hyphen=True)],
    dyr: Path | None = None,
    approximate: bool = False,
    pmus: Path | None = None,
    cases: int = 6000,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    loaded = load_grid(grid, dyr, approximate=approximate)
    if mix == "field" and not pmus:
        write_pmus(loaded, pmus := folder / "pmus.csv")
    study = [grid, f"--mix={mix}", *[f"--dyr={dyr}"] * bool(dyr), *[f"--pmus={pmus}"] * bool(pmus)]
    study += ["--approximate"] * approximate
    ideal, window_s = (["--ideal-pmus"], 0.5) if mix == "standard" else ([], 2)
    job = ["transfer", *study, f"--out={folder / 'job'}", f"--seed={seed}", *ideal, *options]
    print("With every process that it started:", usage(DSA, *job), flush=True)
    made = dsa(*job)
    cpu_s = sum(stage["cpu_s"] for stage in made["costs"].values())
    print(f"{made['labels']:,} labels and {cpu_s / 60:.1f} CPU minutes. {made['calibration']['statement']}")
    print({name: baseline["accuracy"] for name, baseline in made["baselines"].items()})
    show("The job's own test", made)

    fresh = [f"--cases={cases}", "--cases-per-point=6", f"--window={window_s}", f"--seed={seed + FRESH}"]
    dsa("simulate", *study, *fresh, f"--out={folder / 'fresh'}")
    scored = {"fresh": [] if ideal else ORDINARY}
    if mix == "field":
        outside = study_of(loaded, None, pmus, mix=FieldMix(kinds=OUTSIDE_KINDS, cases_per_point=6))
        recipe = Recipe(outside, seed + FRESH, SimulationSettings(window_s=window_s))
        write_dataset(LocalPool(), Folder(folder / "outside"), recipe, OUTSIDE_CASES)
        scored["outside"] = ORDINARY
    for name, defects in scored.items():
        figures = dsa("evaluate", made["model"], folder / name, *defects)
        (folder / f"{name}.json").write_text(json.dumps(figures))
        show(f"{name.capitalize()} cases", figures)


if __name__ == "__main__":
    cyclopts.run(main)
