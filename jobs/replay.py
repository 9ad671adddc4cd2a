#!/usr/bin/env python3
"""`dsa replay`."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from cyclopts import Parameter, validators

from dsa.arrays import Floats
from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.online.c37118.client import host_and_port
from dsa.online.c37118.replay import Server, Stream
from dsa.pmu.defects import Defects
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import DefectOptions
from jobs.common.options import Count, Output


def replay(
    dataset: str,
    /,
    *,
    listen: str = "127.0.0.1:4712",
    udp: bool = False,
    cases: Count | None = None,
    speed: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 1.0,
    loop: bool = False,
    defects: DefectOptions = Defects(),
    output: Output = Output(),
) -> str:
    """Serve a dataset's cases as an IEEE C37.118.2 stream. It ends once a client has had them all.

    Parameters
    ----------
    dataset
        A dataset's folder.
    listen
        HOST:PORT to serve on.
    udp
        Serve over UDP, not TCP.
    cases
        Play only the first so many.
    speed
        Times real time.
    loop
        Begin again after the last case.
    """
    source, (host, port) = Dataset(lasting_folder(dataset)), host_and_port(listen, "--listen")
    stream = Stream(source.manifest["window"]["pmu_buses"], source.manifest["frequency_hz"], defects)
    count = min(cases or len(source), len(source))

    def windows() -> Iterator[Floats]:
        while True:
            pairs = (p for shard in source for p in zip(shard.rows.itertuples(), shard.window, strict=True))
            for row, window in islice(pairs, count):
                print(f"Playing {row.name}, which is {row.status}")
                yield window
            if not loop:
                return

    async def serve() -> None:
        server = Server(
            stream.configuration(), lambda: stream.cases(windows(), int(time.time())), speed * defects.frame_rate
        )
        try:
            async with server.listening(host, port, udp) as bound:
                print(f"Serving {count:,} cases on {'UDP' if udp else 'TCP'} {host}:{bound}", flush=True)
                await server.finished
        except OSError as error:
            raise InputError(f"--listen {listen}: {error.strerror or error}") from None

    asyncio.run(serve())
    return output.result({"cases": count}, f"Played {count:,} cases.")


if __name__ == "__main__":
    run_script(__file__)
