"""The latency and endurance of `dsa watch`, on an otherwise idle machine.

    python benchmarks/watch.py MODEL DATASET latency|hour

`latency` replays the dataset over TCP, and times each verdict from the arrival of its window's last frame to the
written JSON line. `hour` sends an hour's frames of ambient noise at 120 a second, as fast as they are taken.
"""

import asyncio
import gc
import json
import multiprocessing
import os
import sys
import time
from itertools import islice

import numpy as np
import psutil
import torch
from threadpoolctl import threadpool_limits

from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.online.board import Board
from dsa.online.c37118.client import Pdc
from dsa.online.c37118.frames import Splitter
from dsa.online.c37118.replay import Server, Stream
from dsa.online.stream import StreamWatch
from dsa.pmu.defects import Defects

EVENTS, SPEED = 500, 12
RATE_HZ, HOUR_S = 120, 3600


def events(stream, dataset):
    return stream.cases(islice((window for shard in dataset for window in shard.window), EVENTS), 0)


def ambient(stream, dataset):
    """1% TVE, a frequency that wanders by 0.05 Hz, and a 0.4 Hz swing of 1° between the two halves of the grid."""
    steady = next(iter(dataset)).window[0, :, 0]
    sides = np.where(np.arange(steady.shape[1]) % 2, 0.5, -0.5)
    for second in range(HOUR_S):
        time_s = second + np.arange(RATE_HZ)[:, None] / RATE_HZ
        frames = np.tile(steady, (RATE_HZ, 1, 1))
        frames[:, 1] += 360 * 0.05 * 20 * np.sin(time_s / 20) + sides * np.sin(2 * np.pi * 0.4 * time_s)
        frames[:, 2] += 0.05 * np.cos(time_s / 20)
        Defects(tve=1, dropped_frames=1).add_noise(frames, second)
        yield from stream.data(frames, second)


def serve(frames, frames_per_s, ports):
    dataset = Dataset(sys.argv[2])
    stream = Stream(dataset.manifest["window"]["pmu_buses"], dataset.manifest["frequency_hz"])

    async def run():
        server = Server(stream.configuration(), lambda: frames(stream, dataset), frames_per_s)
        async with server.listening("127.0.0.1", 0, udp=False) as port:
            ports.put(port)
            await server.finished

    asyncio.run(run())


def watch(frames, frames_per_s, write, each_second=lambda: None):
    ports = multiprocessing.Queue()
    (server := multiprocessing.Process(target=serve, args=(frames, frames_per_s, ports))).start()
    board = Board(Folder(sys.argv[1]), write)
    source = StreamWatch(board, Pdc("127.0.0.1", ports.get()), None)
    gc.freeze()

    async def run():
        task = asyncio.create_task(source.run())
        while (server.is_alive() or board.live) and not task.done():
            await asyncio.sleep(1)
            each_second()

    asyncio.run(run())
    return board


def latency():
    arrived, taken_ms, feed = [0.0, 0.0], [], Splitter.feed

    def timed_feed(splitter, received):
        """The clock restarts for each frame, since a backlog is due to the replay's speed."""
        arrived[:] = time.perf_counter(), time.thread_time()
        for frame in feed(splitter, received):
            yield frame
            arrived[:] = time.perf_counter(), time.thread_time()

    def write(report):
        os.write(sink, json.dumps(report).encode())
        if report.get("pmus"):
            taken_ms.append(1e3 * np.subtract((time.perf_counter(), time.thread_time()), arrived))

    Splitter.feed, sink = timed_feed, os.open(os.devnull, os.O_WRONLY)
    watch(events, SPEED * RATE_HZ, write)
    for clock, times_ms in zip(("Wall", "CPU"), np.transpose(taken_ms), strict=True):
        median, high = np.percentile(times_ms, [50, 99])
        print(f"{clock} time of {len(times_ms)} verdicts: median {median:.2f} ms, 99th percentile {high:.2f} ms")


def hour():
    reports, memory_mb, began_s = [], [], time.process_time()
    board = watch(ambient, 1e9, reports.append, lambda: memory_mb.append(psutil.Process().memory_info().rss / 1e6))
    frames = board.registry.get_sample_value("dsa_frames_total", {"outcome": "in_order"})
    print(
        f"{frames:,.0f} frames took {100 * (time.process_time() - began_s) / HOUR_S:.1f}% of a core for an hour, and "
        f"raised {sum(report['type'] == 'event' for report in reports)} events. "
        f"Memory: {memory_mb[len(memory_mb) // 20]:.1f} MB after a twentieth, {memory_mb[-1]:.1f} MB at the end."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    {"latency": latency, "hour": hour}[sys.argv[3]]()
