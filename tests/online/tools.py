"""Outside programs, and `dsa watch` as a task of the test's own event loop."""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager
from itertools import count
from types import SimpleNamespace

import aiohttp
import pytest

from dsa.online.board import Board
from dsa.online.c37118.client import Pdc
from dsa.online.stream import StreamWatch
from dsa.online.web import serving
from tests.servers import Server


def program(name):
    """Its tests are skipped without it, except in CI."""
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name}")


@asynccontextmanager
async def watching(folder, port, channels=None, **pdc):
    reports = []
    board = Board(folder, reports.append)
    source = StreamWatch(board, Pdc("127.0.0.1", port, **pdc), channels)
    tasks = [asyncio.create_task(source.run()), asyncio.create_task(board.follow_model(source.take))]

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                for task in filter(asyncio.Task.done, tasks):
                    task.result()
                await asyncio.sleep(0.02)

    def of(kind):
        return [report for report in reports if report["type"] == kind]

    async with serving(board, source.status, "127.0.0.1", 0) as url:
        try:
            yield SimpleNamespace(board=board, url=url, until=until, of=of)
        finally:
            for task in tasks:
                task.cancel()


class Page:
    """A tab, driven through the DevTools protocol."""

    def __init__(self, socket):
        self._socket, self._calls = socket, count()

    async def call(self, method, **parameters):
        await self._socket.send_json({"id": (number := next(self._calls)), "method": method, "params": parameters})
        while (answer := await self._socket.receive_json()).get("id") != number:
            pass
        return answer.get("result", {})

    async def evaluate(self, expression):
        return (await self.call("Runtime.evaluate", expression=expression)).get("result", {}).get("value")

    async def shows(self, *texts):
        for _ in range(600):
            shown = await self.evaluate("document.body.innerText") or ""
            if all(text in shown for text in texts):
                return
            await asyncio.sleep(0.1)
        pytest.fail(f"the page shows {shown!r}")


@asynccontextmanager
async def browser(folder):
    """Headless Chromium, which can look no name up."""
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync no-proxy-server remote-debugging-port=0" + " no-sandbox" * (os.geteuid() == 0)
    command = [program("chromium"), *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "about:blank"]
    process, announced = Server(command, folder / "chromium.log"), folder / "profile" / "DevToolsActivePort"
    try:
        process.wait_for(lambda: announced.exists() and announced.read_text())
        async with aiohttp.ClientSession(f"http://127.0.0.1:{announced.read_text().split()[0]}") as session:
            tab = await (await session.put("/json/new")).json()
            async with session.ws_connect(f"/devtools/page/{tab['id']}", max_msg_size=0) as socket:
                yield Page(socket)
    finally:
        process.kill()
