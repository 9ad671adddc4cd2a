#!/usr/bin/env python3
"""`dsa import-records`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from dsa.data.storage import default_storage
from dsa.errors import InputError
from dsa.online.recordings import importing
from dsa.pmu.channels import read_channels
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.options import Output
from jobs.common.progress import progress_bar


def import_records(
    *files: Path,
    out: str | None = None,
    channels: Path | None = None,
    labels: Path | None = None,
    angle_limit: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 360.0,
    frequency: Literal[50, 60] = 60,
    output: Output = Output(),
) -> str:
    """Turn recorded or vendor-simulated events into a dataset.

    Parameters
    ----------
    files
        One event each: COMTRADE (.cfg or .cff), CSV or Parquet.
    out
        A folder or an s3:// URI. By default, a folder under DSA_STORAGE.
    channels
        A CSV map from channels to buses and units. Columns named like v_pu:30 need none.
    labels
        A CSV list of file and status, for the events whose measurements do not show the outcome.
    angle_limit
        Degrees of swing between two buses at which an event is unstable.
    frequency
        The grid's nominal frequency, where the files do not state it.
    """
    files = tuple(match for file in files for match in _matches(file))
    # A wildcard also finds the files that go with a COMTRADE header.
    headers = {file.with_suffix("") for file in files if file.suffix.lower() == ".cfg"}
    beside = [f for f in files if f.suffix.lower() in (".dat", ".hdr", ".inf") and f.with_suffix("") in headers]
    records = [file for file in dict.fromkeys(files) if file not in (*beside, channels, labels)]
    if not records:
        raise InputError("name the files to import")
    folder = lasting_folder(out) if out else default_storage() / f"{records[0].stem}-records"
    with progress_bar("Reading") as on_progress:
        statuses = importing.import_records(
            records,
            folder,
            channels=read_channels(channels) if channels else None,
            labels=importing.read_labels(labels, records) if labels else {},
            angle_limit_deg=angle_limit,
            nominal_hz=frequency,
            on_progress=on_progress,
        )
    counts = {status: statuses[status] for status in ("stable", "unstable")}
    text = (
        f"Imported {len(records):,} events into {folder}: {counts['stable']:,} stable, {counts['unstable']:,} unstable."
    )
    return output.result({"out": str(folder), "cases": len(records), **counts}, text)


def _matches(file: Path) -> list[Path]:
    """The shells of Windows leave wildcards to the program."""
    return [file] if file.exists() else sorted(file.parent.glob(file.name)) or [file]


if __name__ == "__main__":
    run_script(__file__)
