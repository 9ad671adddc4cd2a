#!/usr/bin/env python3
"""`dsa watch`."""

import asyncio
import gc
import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import torch
from cyclopts import Parameter, validators
from threadpoolctl import threadpool_limits

from dsa.errors import InputError
from dsa.online.assessor import Report
from dsa.online.board import Board
from dsa.online.c37118.client import Pdc, host_and_port
from dsa.online.snapshots import SnapshotWatch
from dsa.online.stream import StreamWatch
from dsa.online.web import serving
from dsa.pmu.channels import read_channels
from jobs.assess import Simulating
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.options import Count, Output

Word = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=0xFFFF))]


def watch(
    model: str,
    /,
    *,
    pdc: str | None = None,
    udp: bool = False,
    id_code: Word = 1,
    local_port: Word | None = None,
    channels: Path | None = None,
    snapshots: Path | None = None,
    stale_after: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 900.0,
    simulating: Simulating = Simulating(),
    listen: str = "127.0.0.1:8470",
    events: Count | None = None,
    output: Output = Output(),
) -> str:
    """Assess a live IEEE C37.118.2 stream, or cases as they arrive. Writes JSON lines, and serves a status page.

    Parameters
    ----------
    model
        A model's folder. A new model put there is taken up without a restart.
    pdc
        HOST:PORT of a PMU or a phasor data concentrator.
    udp
        Use UDP, not TCP.
    id_code
        The stream's IDCODE. A device ignores commands that carry another.
    local_port
        Take a UDP stream that is sent to this fixed port.
    channels
        A CSV map from stations and phasors to buses. `dsa replay` needs none.
    snapshots
        A folder that a state estimator writes cases to, for a pre-fault model.
    stale_after
        Seconds without a new case after which the folder counts as dead.
    listen
        HOST:PORT of the status page. It has no login, so open it to trusted networks only.
    events
        Stop after this many events, or cases.
    """
    if bool(pdc) == bool(snapshots):
        raise InputError("give either --pdc HOST:PORT or --snapshots DIR")
    if local_port and not udp:
        raise InputError("--local-port is for --udp")
    page = host_and_port(listen, "--listen")
    torch.set_num_threads(1)  # waking other threads takes longer than a verdict does
    threadpool_limits(1)
    stop, ended = asyncio.Event(), 0

    def write(report: Report) -> None:
        nonlocal ended
        print(json.dumps(report), file=sys.__stdout__, flush=True)
        ended += report["type"] == ("verdict" if snapshots else "event_end")
        if ended == events:
            stop.set()

    board = Board(lasting_folder(model), write)
    source: SnapshotWatch | StreamWatch
    if snapshots:
        source = SnapshotWatch(board, snapshots, simulating.judge(), stale_after)
    else:
        address = Pdc(*host_and_port(str(pdc), "--pdc"), udp, id_code, local_port)
        source = StreamWatch(board, address, read_channels(channels) if channels else None)
    gc.freeze()  # or a collection would walk all of torch in the middle of an event

    async def run() -> None:
        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with serving(board, source.status, *page) as url:
            board.post({"type": "started", "page": url})
            board.announce_model()
            tasks = map(asyncio.create_task, (source.run(), board.follow_model(source.take), stop.wait()))
            done, _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        runner.run(run())
    return json.dumps({"type": "stopped", "events": ended})


if __name__ == "__main__":
    run_script(__file__)
