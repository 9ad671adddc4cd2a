"""A dataset's cases as a C37.118.2 stream.

Each case is a steady lead and then its window. The time stamps jump between cases, so that a client does not take the
change of operating point for an event.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.online.c37118.frames import (
    COMMAND,
    CONFIGURATION,
    LARGEST_FRAME,
    PHASOR_STEP,
    VOLTAGE_PHASOR,
    Command,
    Frame,
    FrameError,
    Kind,
    Splitter,
    pack,
)
from dsa.pmu.channels import PER_UNIT_PHASOR
from dsa.pmu.defects import Defects
from dsa.pmu.window import ANGLE, FREQUENCY, VOLTAGE

LEAD_S = 1.0
JUMP_S = 2  # between cases
TIME_BASE = 1_000_000
MOST_PMUS = 1300  # whose configuration fits one frame, and one datagram
DATA_ABSENT = 0x8000
BLOCK = np.dtype([("status", ">u2"), ("volts", ">f4"), ("radians", ">f4"), ("hertz", ">f4"), ("rocof", ">f4")])

Send = Callable[[bytes], Awaitable[None]]


@dataclass(frozen=True)
class Stream:
    """The frames of PMUs at these buses, polar and floating-point."""

    buses: Sequence[int]
    nominal_hz: float
    defects: Defects = field(default_factory=Defects)
    id_code: int = 1

    def __post_init__(self) -> None:
        if len(self.buses) > MOST_PMUS:
            raise InputError(f"one stream carries at most {MOST_PMUS:,} PMUs, and the dataset has {len(self.buses):,}")

    def configuration(self) -> bytes:
        shared = {
            "format": dict.fromkeys(("float_frequency", "float_analogs", "float_phasors", "polar"), True),
            "phasor_names": [PER_UNIT_PHASOR],
            "phasor_units": [{"kind": VOLTAGE_PHASOR, "scale": round(1 / PHASOR_STEP)}],
            "nominal": {"fifty_hz": self.nominal_hz == 50},
        }
        stations = [{"name": f"BUS {bus}", "id_code": k + 1, **shared} for k, bus in enumerate(self.buses)]
        body = CONFIGURATION.build({"time_base": TIME_BASE, "stations": stations, "rate": self.defects.frame_rate})
        return pack(Kind.CONFIGURATION_2, self.id_code, int(time.time()), 0, body)

    def data(self, frames: Floats, second: int) -> Iterator[bytes]:
        """[frame, channel, PMU], the first of them at this second since 1970."""
        rate, blocks = self.defects.frame_rate, np.zeros(frames[:, 0].shape, BLOCK)
        blocks["status"] = np.where(np.isnan(frames).any(axis=1), DATA_ABSENT, 0)
        blocks["volts"], blocks["hertz"] = frames[:, VOLTAGE], frames[:, FREQUENCY] + self.nominal_hz
        blocks["radians"] = (np.radians(frames[:, ANGLE]) + np.pi) % (2 * np.pi) - np.pi
        for k, row in enumerate(blocks):
            yield pack(Kind.DATA, self.id_code, second + k // rate, round(k % rate * TIME_BASE / rate), row.tobytes())

    def cases(self, windows: Iterable[Floats], second: int) -> Iterator[bytes]:
        rate = self.defects.frame_rate
        for window in windows:
            frames = self.defects.frames(window, round(LEAD_S * rate))
            yield from self.data(frames, second)
            second += math.ceil(len(frames) / rate) + JUMP_S


class Server:
    """Plays `frames()` from its start to each client that asks. `finished` is set once one has had it all."""

    def __init__(self, configuration: bytes, frames: Callable[[], Iterable[bytes]], frames_per_s: float) -> None:
        self._configuration, self._frames, self._frames_per_s = configuration, frames, frames_per_s
        self._players: dict[Any, asyncio.Task[None]] = {}
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def listening(self, host: str, port: int, udp: bool) -> AsyncIterator[int]:
        """Gives the port."""
        loop = asyncio.get_running_loop()
        listener: Any
        if udp:
            listener, _ = await loop.create_datagram_endpoint(partial(_Datagrams, self), (host, port))
        else:
            listener = await asyncio.start_server(self._serve, host, port)
        try:
            yield (listener.get_extra_info("sockname") if udp else listener.sockets[0].getsockname())[1]
        finally:
            for player in self._players.values():
                player.cancel()
            listener.close()

    async def obey(self, frame: Frame, client: Any, send: Send) -> None:
        with suppress(FrameError):
            command = frame.parsed(COMMAND).command if frame.kind == Kind.COMMAND else None
            if command == Command.SEND_CONFIGURATION_2:
                await send(self._configuration)
            elif command == Command.START and client not in self._players:
                self._players[client] = asyncio.create_task(self._play(send))
            elif command == Command.STOP:
                self._stop(client)

    def _stop(self, client: Any) -> None:
        if player := self._players.pop(client, None):
            player.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def send(frame: bytes) -> None:
            writer.write(frame)
            await writer.drain()

        splitter = Splitter()
        writer.transport.set_write_buffer_limits(0)  # so that nothing is left unsent at the end
        with suppress(ConnectionError, asyncio.CancelledError):
            while received := await reader.read(LARGEST_FRAME):
                for frame in splitter.feed(received):
                    await self.obey(frame, writer, send)
        self._stop(writer)
        writer.close()

    async def _play(self, send: Send) -> None:
        began_s = time.monotonic()
        try:
            for sent, frame in enumerate(self._frames()):
                await asyncio.sleep(began_s + sent / self._frames_per_s - time.monotonic())
                await send(frame)
        except ConnectionError:
            return
        except Exception as error:  # such as a damaged shard
            self.finished.set_exception(error)
        if not self.finished.done():
            self.finished.set_result(None)


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, server: Server) -> None:
        self._server = server
        self._tasks: set[asyncio.Task[None]] = set()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, addr: Any) -> None:
        async def send(frame: bytes) -> None:
            self._transport.sendto(frame, addr)

        for frame in Splitter().feed(data):
            self._tasks.add(task := asyncio.create_task(self._server.obey(frame, addr, send)))
            task.add_done_callback(self._tasks.discard)
