import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from itertools import chain, count, repeat, takewhile

import aiohttp
import numpy as np
import pytest

from dsa.errors import InputError
from dsa.online.c37118.frames import COMMAND, CONFIGURATION, Kind, Splitter, pack
from dsa.online.c37118.replay import Server, Stream
from dsa.pmu.channels import Channel
from dsa.pmu.defects import Defects
from jobs.cli import main
from tests.online import pyc37_device
from tests.online.tools import browser, watching
from tests.servers import BIN, free_ports
from tests.servers import Server as Process

BUSES = list(range(30, 40))
STREAM = Stream(BUSES, 60)


def ambient(window, stream=STREAM, first=0):
    steady = np.repeat(window[None, :, 0], 120, axis=0)
    return chain.from_iterable(map(stream.data, repeat(steady), count(first)))


async def get(url, **options):
    async with aiohttp.ClientSession() as session, session.get(url, **options) as response:
        return response.status, await response.text()


def test_the_commands_give_the_offline_verdicts_over_tcp(model, model_folder, dataset, cases, tmp_path):
    [port] = free_ports(1)
    command = [BIN / "dsa", "replay", dataset.folder, f"--listen=127.0.0.1:{port}", "--cases=48", "--speed=1000"]
    replay = Process(command, tmp_path / "replay.log")
    try:
        command = [BIN / "dsa", "watch", str(model_folder), f"--pdc=127.0.0.1:{port}", "--listen=127.0.0.1:0"]
        output = subprocess.run([*command, "--events=48"], capture_output=True, text=True, timeout=300, check=True)
        assert replay.process.wait(60) == 0
    finally:
        replay.kill()
    found = [line for line in map(json.loads, output.stdout.splitlines()) if line["type"] == "verdict"]
    offline = model.assess_windows(cases.window[:48])
    assert [line["verdict"] for line in found] == offline.verdict.tolist() and len(set(offline.verdict)) > 1
    np.testing.assert_allclose([line["probability"] for line in found], 1 / (1 + np.exp(-offline.logit)), atol=1e-3)
    pairs = zip(found, cases.rows.critical_machines[:48], strict=True)
    named = [bool(set(units.split()) & set(line["generators_at_risk"])) for line, units in pairs]
    assert np.mean(np.array(named)[offline.verdict == "unstable"]) > 0.7


@pytest.mark.parametrize("fixed_port", [False, True])
def test_udp(model_folder, cases, clear, fixed_port):
    async def run():
        server = Server(STREAM.configuration(), lambda: STREAM.cases(cases.window[list(clear.values())], 0), 2000)
        async with (
            server.listening("127.0.0.1", 0, udp=True) as port,
            watching(model_folder, port, udp=True, local_port=free_ports(1)[0] if fixed_port else None) as watch,
        ):
            await watch.until(lambda: len(watch.of("verdict")) == 2)
            assert [report["verdict"] for report in watch.of("verdict")] == list(clear)

    asyncio.run(run())


def test_a_pyc37_device_is_read(model_folder, cases, clear, tmp_path):
    np.save(tmp_path / "frames.npy", Defects().frames(cases.window[clear["unstable"]], 90))
    [port], channels = free_ports(1), [Channel("map", "v1", 30 + k, str(100 + k), base_kv=200) for k in range(10)]
    device = Process([sys.executable, pyc37_device.__file__, port, tmp_path / "frames.npy"], tmp_path / "device.log")

    async def run():
        async with watching(model_folder, port, channels, id_code=pyc37_device.ID_CODE) as watch:
            await watch.until(lambda: watch.of("verdict"))
            assert (watch.of("verdict")[0]["verdict"], watch.of("verdict")[0]["pmus"]) == ("unstable", 10)

    try:
        asyncio.run(run())
    finally:
        device.kill()


def test_a_device_that_answers_little_and_changes_its_configuration(model_folder, cases, clear):
    """It ignores all but two commands, sends 60.0 for its frequency, and reorders its stations unannounced."""
    window, commands = cases.window[clear["stable"]], []
    other = Stream([99, *BUSES[::-1]], 60)

    async def device(reader, writer):
        while received := await reader.read(100):
            for frame in Splitter().feed(received):
                commands.append(frame.parsed(COMMAND).command)
                if commands == [5]:
                    writer.write(STREAM.configuration())
                elif commands == [5, 2]:
                    writer.writelines(STREAM.cases([window], 0))
                    await asyncio.sleep(1.1)
                    writer.write(next(other.cases([window[:, :, [0, *range(10)]]], 10)))
                elif commands == [5, 2, 5]:
                    writer.writelines([other.configuration(), *other.cases([window[:, :, [0, *range(9, -1, -1)]]], 20)])

    async def run():
        server = await asyncio.start_server(device, "127.0.0.1", 0)
        async with server, watching(model_folder, server.sockets[0].getsockname()[1]) as watch:
            await watch.until(lambda: len(watch.of("verdict")) == 2)
            first, second = watch.of("verdict")
            assert first["verdict"] == "stable" and first["probability"] == second["probability"]

    asyncio.run(run())


def test_health_follows_the_stream_and_a_new_model_is_taken_up(model, model_folder, cases):
    [port] = free_ports(1)
    frozen = repeat(next(ambient(cases.window[0])))

    async def run():
        async with watching(model_folder, port) as watch:
            assert (await get(watch.url + "health"))[0] == 503
            assert (await get(watch.url + "status", headers={"Host": "example.com"}))[0] == 421
            feeds = [ambient(cases.window[0])]
            server = Server(STREAM.configuration(), lambda: iter(lambda: next(feeds[0]), None), 300)
            async with server.listening("127.0.0.1", port, udp=False):
                await watch.until(lambda: watch.board.live)
                assert (await get(watch.url + "health"))[0] == 200
                assert "dsa_input_live 1.0" in (await get(watch.url + "metrics"))[1]

                model_folder.write("model.json", b"{")
                await watch.until(lambda: "stays in use" in watch.board.notices.get("model", ""))
                (newer := replace(model, drift=None)).save(model_folder)
                await watch.until(lambda: watch.board.digest == newer.digest != model.digest)
                feeds[0] = chain(STREAM.cases(cases.window[:1], 1000), frozen)
                await watch.until(lambda: watch.of("verdict") and not watch.board.live)
                assert watch.of("verdict")[0]["model"] == newer.digest
                status, text = await get(watch.url + "health")
                assert (status, json.loads(text)["state"]) == (503, "dead")

            await watch.until(lambda: watch.board.cause and "no new frame" not in watch.board.cause)
            elsewhere = model.card.coverage.model_copy(update={"pmu_buses": [1001, 1002]})
            replace(model, card=model.card.model_copy(update={"coverage": elsewhere})).save(model_folder)
            await watch.until(lambda: "maps to a bus" in watch.board.notices.get("model", ""))
            assert watch.board.digest == newer.digest

    asyncio.run(run())


def test_sustained_drift_points_to_adapt(model_folder, cases):
    strange = cases.window[:12] * np.float32([1, -3, -3])[:, None, None]

    async def run():
        server = Server(STREAM.configuration(), lambda: STREAM.cases(strange, 0), 1e6)
        async with server.listening("127.0.0.1", 0, udp=False) as port, watching(model_folder, port) as watch:
            await watch.until(lambda: "dsa adapt" in watch.board.notices.get("drift", ""))

    asyncio.run(run())


def test_a_stream_of_another_grid_is_refused(model_folder):
    async def run():
        server = Server(Stream(BUSES, 50).configuration(), list, 1)
        async with server.listening("127.0.0.1", 0, udp=False) as port, watching(model_folder, port) as watch:
            await watch.until(lambda: False)

    with pytest.raises(InputError, match="50 Hz"):
        asyncio.run(run())


def test_bad_options_give_a_message(model_folder, capsys):
    assert main(["watch", str(model_folder)]) == main(["watch", str(model_folder), "--pdc", "4712"]) == 2
    assert "HOST:PORT" in capsys.readouterr().err


def test_the_page_in_a_browser(model_folder, cases, clear, tmp_path):
    names = ["<img src=x>", "<script>x()", "&lt;Müller"]
    described = next(Splitter().feed(STREAM.configuration())).parsed(CONFIGURATION)
    for station, name in zip(described.stations, names, strict=False):
        station.name = name
    configuration = pack(Kind.CONFIGURATION_2, 1, 0, 0, CONFIGURATION.build(described))
    channels = [Channel("map", "", bus, str(k + 1), unit="pu") for k, bus in enumerate(BUSES)]
    window = cases.window[clear["unstable"]]
    cut = []
    frames = takewhile(lambda _: not cut, chain(STREAM.cases([window], 0), ambient(window, first=10)))

    async def run():
        server = Server(configuration, lambda: frames, 240)
        async with browser(tmp_path) as page, server.listening("127.0.0.1", 0, udp=False) as port:
            async with watching(model_folder, port, channels) as watch:
                await page.call("Page.navigate", url=watch.url)
                await page.shows("UNSTABLE", "at risk", "10 of 10 PMUs", *names)
                assert await page.evaluate("document.querySelectorAll('img, script').length") == 1
                cut.append(True)
                await page.shows("NO DATA", "The input is dead", "0 of 10 PMUs")
            await page.shows("does not answer")

    asyncio.run(run())
