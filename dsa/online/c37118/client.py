"""The connection to a PMU or a phasor data concentrator."""

import asyncio
import socket
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NoReturn, Protocol

from dsa.errors import InputError
from dsa.online.c37118.frames import COMMAND, LARGEST_FRAME, Command, Frame, Kind, Splitter, pack

SILENCE_S = 3.0  # with no data frame for this long, the connection is given up
ASK_EVERY_S = 1.0
RETRY_S = (0.25, 5.0)  # the first pause before connecting again, and the longest
RECEIVE_BUFFER = 2**22


@dataclass(frozen=True)
class Pdc:
    host: str
    port: int
    udp: bool = False
    id_code: int = 1
    local_port: int | None = None  # for a UDP stream that is sent to a fixed port


class Receiver(Protocol):
    wants_configuration: bool

    def receive(self, frame: Frame) -> None: ...

    def damaged(self, frames: int) -> None: ...

    def disconnected(self, cause: str) -> None: ...


def host_and_port(address: str, option: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 0xFFFF:
        raise InputError(f"{option} {address}: give HOST:PORT, such as 127.0.0.1:4712")
    return host.strip("[]"), int(port)


async def follow(pdc: Pdc, receiver: Receiver) -> NoReturn:
    """Hand every frame to the receiver, and connect again whenever the stream stops."""
    pause_s = RETRY_S[0]
    while True:
        began_s = time.monotonic()
        try:
            await _session(pdc, receiver)
        except TimeoutError:
            receiver.disconnected(f"no data for {SILENCE_S:g} s; check the address and --id-code")
        except OSError as error:
            receiver.disconnected(error.strerror or str(error))
        pause_s = RETRY_S[0] if time.monotonic() - began_s > 2 * SILENCE_S else min(2 * pause_s, RETRY_S[1])
        await asyncio.sleep(pause_s)


async def _session(pdc: Pdc, receiver: Receiver) -> None:
    """Only the configuration is asked for: many devices ignore a request for their header."""
    loop = asyncio.get_running_loop()
    kind = socket.SOCK_DGRAM if pdc.udp else socket.SOCK_STREAM
    found = await loop.getaddrinfo(pdc.host, pdc.port, type=kind)
    family, _, _, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first: most devices have nothing else

    def send(command: Command) -> None:
        frame = pack(Kind.COMMAND, pdc.id_code, int(time.time()), 0, COMMAND.build({"command": command}))
        link.sendto(frame, address) if pdc.local_port else link.sendall(frame)

    async def receive() -> bytes:
        if not pdc.local_port:
            return await loop.sock_recv(link, LARGEST_FRAME)
        received, sender = await loop.sock_recvfrom(link, LARGEST_FRAME)  # anyone may send to a fixed port
        return received if sender[0] == address[0] else b""

    def stop() -> None:
        """Over UDP a device would go on sending to a port that is closed."""
        with suppress(OSError):
            send(Command.STOP)

    with socket.socket(family, kind) as link, ExitStack() as leaving:
        link.setblocking(False)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        splitter, asked_s, started = Splitter(), -ASK_EVERY_S, False
        async with asyncio.timeout(SILENCE_S) as silence:
            if pdc.local_port:
                link.bind((_facing(family, address), pdc.local_port))
            else:
                await loop.sock_connect(link, address)
            while True:
                if receiver.wants_configuration and loop.time() - asked_s >= ASK_EVERY_S:
                    asked_s = loop.time()
                    send(Command.SEND_CONFIGURATION_2)
                received = await receive()
                if not pdc.udp and not received:
                    raise ConnectionError("the other end closed the connection")
                if pdc.udp:
                    splitter.pending.clear()
                for frame in splitter.feed(received):
                    receiver.receive(frame)
                    if frame.kind == Kind.DATA:
                        silence.reschedule(loop.time() + SILENCE_S)
                    elif frame.kind == Kind.CONFIGURATION_2 and not started:
                        started = True
                        silence.reschedule(loop.time() + SILENCE_S)
                        send(Command.START)
                        leaving.callback(stop)
                if splitter.damaged:
                    receiver.damaged(splitter.damaged)
                    splitter.damaged = 0
                await asyncio.sleep(0)  # a read that finds data waiting does not let the web server in


def _facing(family: int, address: tuple) -> str:
    """Our address on the way to the other end, so that a fixed port is open on that network only. Nothing is sent."""
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(address)
        return probe.getsockname()[0]
