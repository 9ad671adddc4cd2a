"""Recordings as a dataset that models can learn from."""

import hashlib
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsa.data.dataset import adding_shards, shard_name
from dsa.data.shard import Shard
from dsa.data.simulate import FEWEST_CASES, RESULT_COLUMNS, OnProgress
from dsa.data.storage import Folder
from dsa.data.write import claim_dataset
from dsa.errors import InputError
from dsa.grids.readers.table import Row, read_table
from dsa.online.judge import total_vector_error
from dsa.pmu.channels import Channel
from dsa.pmu.defects import Defects
from dsa.pmu.first_event import first_event
from dsa.pmu.records import Record, read_record
from dsa.pmu.window import VOLTAGE
from dsa.sim.engine import SimulationSettings
from dsa.sim.results import PMU_RATE_HZ, Status


@dataclass(frozen=True, eq=False)
class Imported:
    """One recording, reduced to its first event."""

    row: dict[str, Any]
    window: Record  # at PMU_RATE_HZ
    rate_hz: float
    tve: float
    reporting: set[int]  # the buses that are measured in the window and at the end


def read_labels(path: Path, files: Sequence[Path]) -> dict[Path, Row]:
    """Each file's row. A row names a file with or without its suffix."""
    rows: dict[str, Row] = {}
    for row in read_table(path, ["file", "status"], None, could_be_data=_has_status):
        if not _has_status(row):
            raise row.error("the status must be stable or unstable")
        if "file" not in row.cells:
            raise row.error("file is empty")
        if rows.setdefault(name := _plain(Path(row.cells["file"]).name), row) is not row:
            raise row.error(f"{name} is there twice")
    return {file: own for file in files if (own := rows.get(_plain(file.name)) or rows.get(_plain(file.stem)))}


def _has_status(row: Row) -> bool:
    return row.cells.get("status", "").lower() in (Status.STABLE, Status.UNSTABLE)


def _operating_point(label: Row) -> str:
    """In one spelling, so that 1 and 1.0 are not taken for independent points."""
    text = _plain(label.cells.get("operating_point", ""))
    return repr(label.number("operating_point")) if label.has_number("operating_point") else text


def _plain(name: str) -> str:
    """Without letter case, and with one form of accents and spaces."""
    return unicodedata.normalize("NFKC", name).lower()


def import_records(
    files: Sequence[Path],
    folder: Folder,
    *,
    channels: Sequence[Channel] | None,
    labels: dict[Path, Row],
    angle_limit_deg: float,
    nominal_hz: float,
    on_progress: OnProgress,
) -> Counter[str]:
    """Write the dataset, once every file is known to be good, and count its statuses."""
    cases = []
    for file in files:
        cases.append(_imported(read_record(file, channels), labels.get(file), angle_limit_deg))
        on_progress(len(cases), len(files))
    rows = pd.DataFrame([RESULT_COLUMNS | case.row for case in cases])
    rows.insert(0, "case_id", np.arange(len(rows)))
    rows["operating_point"] = pd.factorize(rows.operating_point)[0]
    buses = sorted({bus for case in cases for bus in case.window.buses})
    expected = {*buses, *(channel.bus for channel in channels or () if channel.bus is not None)}
    for case in cases:
        guessed = case.row["status"] == Status.STABLE and case.row["labelled_by"] == "measurements"
        if guessed and (silent := expected - case.reporting):
            raise InputError(
                f"{case.window.path}: bus {min(silent)} is not measured throughout, and a pole slip there could go "
                "unseen. Say in `labels=` whether it was stable"
            )
    digest = hashlib.sha256(rows.to_csv(lineterminator="\n").encode() + repr(buses).encode())
    for case in cases:
        digest.update(case.window.frames.tobytes())
    recorded = Defects(
        frame_rate=round(min(case.rate_hz for case in cases)),
        tve=min(round(float(np.median([case.tve for case in cases])), 1), 10),
        missing_pmus=math.floor(100 * (1 - np.median([len(case.window.buses) for case in cases]) / len(buses))),
    )
    claimed = claim_dataset(
        folder,
        study_digest=digest.hexdigest()[:16],
        cases=len(cases),
        simulation=SimulationSettings(angle_limit_deg=angle_limit_deg).model_dump(exclude={"engine"}),
        pmu_buses=buses,
        grid="recorded events",
        frequency_hz=next(filter(None, (case.window.nominal_hz for case in cases)), nominal_hz),
        approximations=[],
        recorded=recorded.model_dump(),
    )
    with claimed, adding_shards(folder):
        for start in range(0, len(cases), FEWEST_CASES):
            part = rows[start : start + FEWEST_CASES]
            windows = np.array([cases[k].window.at(buses).transpose(1, 0, 2) for k in part.case_id])
            folder.write_with(shard_name(part.case_id.to_numpy()), Shard(part, windows).write_parquet)
    return Counter(rows.status)


def _imported(record: Record, label: Row | None, angle_limit_deg: float) -> Imported:
    event = first_event(record, angle_limit_deg)
    status = Status(label.cells["status"].lower()) if label else event.status
    if status is None:
        raise InputError(f"{record.path}: its measurements do not show whether it was stable. Say so in `labels=`")
    row = {
        "name": record.path.stem,
        # Simulated events often share an operating point, and must not then count as independent.
        "operating_point": (label and _operating_point(label)) or event.window[VOLTAGE, 0].round(4).tobytes().hex(),
        "status": status.value,
        "labelled_by": "list" if label else "measurements",
        "onset_s": record.start_s + (event.onset - 1) / record.rate_hz,
        "duration_s": event.duration_s,
        "separation_s": event.separation_s if status == Status.UNSTABLE else np.nan,
    }
    cut = replace(record, frames=event.window.transpose(1, 0, 2), rate_hz=PMU_RATE_HZ)
    return Imported(row, cut, record.rate_hz, total_vector_error(event.noise), event.reporting)
