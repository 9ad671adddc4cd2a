#!/usr/bin/env python3
"""`dsa assess`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from dsa.learn.model import Model, load_model
from dsa.learn.tasks import PRE_FAULT
from dsa.online.assessor import Report, assess_record, gravest
from dsa.online.snapshots import PointJudge, pre_fault_design
from dsa.pmu.channels import read_channels
from dsa.pmu.records import read_record
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.options import GridOptions, Output, basis


@Parameter(name="*", group="For a pre-fault model")
@dataclass(frozen=True, kw_only=True)
class Simulating(GridOptions):
    grid: str | None = None
    """The model's grid, with its dynamics. Given it, uncertain points are simulated at once."""
    contingencies: Path | None = None
    """The list that the model was trained on, if it had one."""

    def judge(self) -> PointJudge:
        approximate = () if self.approximate is None else self.approximate or ("all",)
        return PointJudge(self.load(self.grid)[0] if self.grid else None, self.contingencies, approximate)


def assess(
    model: str,
    file: Path,
    /,
    *,
    channels: Path | None = None,
    simulating: Simulating = Simulating(),
    output: Output = Output(),
) -> str:
    """Give the verdict on a recorded event or, with a pre-fault model, on operating points.

    Parameters
    ----------
    model
        A model's folder.
    file
        Phasor measurements as COMTRADE (.cfg or .cff) or as a table. Or a power-flow case, or a table of points.
    channels
        A CSV map from channels to buses and units. Columns named like v_pu:30 need none.
    """
    loaded = load_model(lasting_folder(model))
    facts = loaded.card.coverage.facts
    if loaded.card.task is PRE_FAULT:
        judge = simulating.judge()
        result, lines = _points(loaded, judge(loaded, file))
        result["criteria"] = pre_fault_design(loaded).criteria.model_dump()
        facts = judge.facts(loaded)
    else:
        result = assess_record(loaded, read_record(file, read_channels(channels) if channels else None))
        lines = [f"Verdict: {_described(result)}"]
        for each in result["verdicts"]:
            lines.append(f"  Event at {each['time_s']:.3f} s, after {each['after_s']:.2f} s: {_described(each)}")
    lines += [loaded.card.bound, *loaded.card.meaning, *basis(facts)]
    return output.result(result | {"bound": loaded.card.bound, **facts}, "\n".join(lines))


def _points(model: Model, reports: list[Report]) -> tuple[Report, list[str]]:
    notice = model.drift_notice([report["novelty"] for report in reports])
    lines = [f"{report['name']}: {_described(report)}" for report in reports] + ([notice] if notice else [])
    counts = Counter(report["verdict"] for report in reports)
    lines += ["In all: " + ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())] * (len(reports) > 1)
    return gravest(reports) | {"verdicts": reports, "drift_notice": notice}, lines


def _described(report: Report) -> str:
    notes = [report["reason"]]
    if report.get("simulated"):
        notes = ["simulated", report["where"], f"worst contingency {report['worst_contingency']}"]
    if named := report.get("generators_at_risk"):
        notes.append(f"generators at risk: {', '.join(named)}")
    return "; ".join(filter(None, [report["verdict"], *notes]))


if __name__ == "__main__":
    run_script(__file__)
