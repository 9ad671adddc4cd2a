#!/usr/bin/env python3
"""`dsa check`."""

from dataclasses import asdict
from typing import Any

import dsa
from dsa.analysis.check import UNDISTURBED_S
from jobs.cli import Refusal, run_script
from jobs.common.options import GridOptions, Output, basis


def check(grid: str, /, *, options: GridOptions = GridOptions(), output: Output = Output()) -> str:
    """Load a grid, solve it and run it undisturbed. List its device models and every problem.

    The exit status is 2 if the grid cannot be simulated, does not stay at rest or is small-signal unstable.

    Parameters
    ----------
    grid
        A bundled name or a case file.
    """
    (loaded,) = options.load(grid)
    found = dsa.check(loaded)
    size = {
        "buses": int((loaded.buses.number >= 0).sum()),
        "branches": int(loaded.branches.online.sum()),
        "units": int(loaded.generators.online.sum()),
    }
    lines = [
        f"{loaded.name}: {', '.join(f'{count:,} {name}' for name, count in size.items())}, {loaded.frequency_hz:g} Hz",
        "Models: " + ", ".join(f"{count} {model}" for model, count in found.models.items()),
    ]
    if found.step_s > 0:
        lines += [
            f"Undisturbed for {UNDISTURBED_S:g} s, angles move {found.angle_drift_deg:.1g}° "
            f"and voltages {found.voltage_drift_pu:.1g} pu",
            f"Least damping found: {found.least_damping_percent:.1f}%. Longest step: {1e3 * found.step_s:.3g} ms",
        ]
    facts: dict[str, Any] = {"load_model": loaded.load_model.model_dump(), "approximations": loaded.approximations}
    lines += basis(facts)
    lines += [f"Warning: {line}" for line in found.warnings]
    lines.append(f"{len(found.problems)} problem(s), {len(found.warnings)} warning(s).")
    facts |= {"grid": loaded.name, **size, "frequency_hz": loaded.frequency_hz}
    result = output.result(facts | asdict(found), "\n".join(lines))
    if found.problems:
        raise Refusal("\n  ".join([f"labels from {grid} could not be trusted:", *found.problems]), result)
    return result


if __name__ == "__main__":
    run_script(__file__)
