"""The speed figures of docs/speed.md: CPU time per case through `dsa simulate`, beside ANDES in the same run.

    python -m benchmarks.speed [--release CHECKOUT] [--screen FOLDER] [--published RAW DYR]

Start-up is left out on both sides. Ours includes sampling, power flows, initialisation and writing Parquet.
Plain ANDES has impedance loads and runs of 5 s, so ours are timed like that as well as with the defaults.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np

from benchmarks.plain_andes import cpu_s_per_run
from dsa.grids.grid import Grid
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.grids.synthetic.typical import with_typical_dynamics
from dsa.sim.batch.engine import BatchEngine
from dsa.sim.engine import SimulationSettings, open_engine
from jobs.cli import main

LIKE_ANDES = ("--load-current", "0", "--duration", "5")


def run(*arguments: str, out: str | None = None) -> tuple[float, float]:
    """The CPU seconds of a command: in this process, and in whichever processes simulated."""
    began_s = time.process_time()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        assert main([*arguments, "--out", out or folder, "--json"]) == 0
    return time.process_time() - began_s, json.loads(printed.getvalue())["cpu_s"]


def cpu_s_per_case(count: int, *arguments: str) -> float:
    """A short run takes the cost of loading the grid away. The counts are small enough to run in this process."""
    few, arguments = 32, (*arguments, "--mix", "standard")
    _, short_s, long_s = (run("simulate", *arguments, "--cases", str(n))[0] for n in (few, few, few + count))
    return (long_s - short_s) / count


def release_cpu_s_per_case(checkout: str, count: int, name: str) -> float:
    """By that release's own copy of this benchmark."""
    script = f"from benchmarks.speed import cpu_s_per_case; print(cpu_s_per_case({count}, {name!r}))"
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=checkout))


def with_machines_only(grid: Grid) -> Grid:
    """Stock ANDES cannot initialise the converter plants, so it gets machines there, which are less work for it."""
    if not any(device.model == "REGCA1" for device in grid.devices):
        return grid
    unknown_fuel = replace(grid.generators, fuel=np.full(len(grid.generators.bus), ""))
    converters = {device.generator for device in grid.devices if device.model == "REGCA1"}
    kept = tuple(device for device in grid.devices if device.generator not in converters)
    return with_typical_dynamics(replace(grid, generators=unknown_fuel, devices=kept))


def plain_andes_s(name: str, runs: int) -> tuple[float, float]:
    grid = with_machines_only(load_grid(name))
    return cpu_s_per_run(grid, Study([grid]).cases(0, range(0, 32 * runs, 32)).cases)


def show(label: str, ours_s: float, theirs_s: float) -> None:
    print(f"{label}: {1e3 * ours_s:.3g} ms against {theirs_s:.3g} s, {theirs_s / ours_s:,.0f} times", flush=True)


def size(name: str) -> tuple[int, int]:
    engine = BatchEngine(load_grid(name))
    return len(engine.grid.devices), len(engine.network.rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="CHECKOUT", help="also time the release that is checked out there")
    parser.add_argument("--screen", metavar="FOLDER", help="also screen all of activsg2000, into this new folder")
    parser.add_argument("--published", nargs=2, metavar=("RAW", "DYR"), help="the published ACTIVSg2000")
    options = parser.parse_args()

    for name, count, runs in (("ieee39", 16384, 24), ("activsg2000", 1024, 10)):
        full_s, stopped_s = plain_andes_s(name, runs)
        show(f"{name}, like ANDES", cpu_s_per_case(count, name, *LIKE_ANDES), stopped_s)
        show(f"{name}, like ANDES, full runs", cpu_s_per_case(count, name, *LIKE_ANDES, "--no-early-stop"), full_s)
        show(f"{name}, default loads, 5 s", cpu_s_per_case(count, name, "--duration", "5"), stopped_s)
        show(f"{name}, defaults", small_s := cpu_s_per_case(count, name), stopped_s)
        if options.release:
            show(f"{name}, the release", release_cpu_s_per_case(options.release, count, name), stopped_s)
    devices, entries = (large / small for large, small in zip(size("activsg10k"), size("activsg2000"), strict=True))
    growth = cpu_s_per_case(256, "activsg10k") / small_s
    print(f"activsg10k: cost {growth:.2f}, devices {devices:.2f}, factor entries {entries:.2f} times activsg2000's")
    if options.published:
        raw, dyr = options.published
        grid = load_grid(raw, dyr, approximate=("all",))
        engine, cases = open_engine(grid, "andes"), Study([grid]).cases(0, range(3)).cases
        engine.run(cases[:1], SimulationSettings(duration_s=0.01, window_s=0))
        began_s = time.process_time()
        engine.run(cases, SimulationSettings(duration_s=5))
        reference_s = (time.process_time() - began_s) / len(cases)
        show(
            "published, against the ANDES engine",
            cpu_s_per_case(256, raw, "--dyr", dyr, "--approximate", "--duration", "5"),
            reference_s,
        )
    if options.screen:
        screen_s = sum(run("screen", "activsg2000", out=options.screen))
        print(f"screening activsg2000: {screen_s:.0f} s, or {screen_s / stopped_s:.0f} plain ANDES runs")
