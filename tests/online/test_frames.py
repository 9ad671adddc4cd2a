import re
import struct
import subprocess
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.online.c37118.decoder import Decoder
from dsa.online.c37118.frames import CONFIGURATION, FrameError, Kind, Splitter, pack
from dsa.online.c37118.replay import Stream
from dsa.pmu.channels import Channel, read_channels
from tests.online import pyc37_device
from tests.online.tools import program

STREAM = Stream([30, 31, -2], 60)
VALUES = np.float32([[[1.02, 0.5, 0.98], [12.5, -170.25, 190], [0.25, -0.125, 0]]] * 3)


def one(content):
    [frame] = Splitter().feed(content)
    return frame


def decoder(content, channels=None, buses=STREAM.buses):
    return Decoder(one(content).parsed(CONFIGURATION), channels, buses)


def test_tshark_reads_our_frames_to_the_same_values(tmp_path):
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)  # of raw IP packets
    for frame in (STREAM.configuration(), *STREAM.data(VALUES, 1_800_000_000)):
        packet = struct.pack(">BBHIBBH8s", 0x45, 0, 28 + len(frame), 0, 64, 17, 0, bytes([127, 0, 0, 1] * 2))
        packet += struct.pack(">4H", 4713, 4713, 8 + len(frame), 0) + frame
        capture += struct.pack("<4I", 0, 0, len(packet), len(packet)) + packet
    (tmp_path / "stream.pcap").write_bytes(capture)
    command = [program("tshark"), "-n", "-V", "-O", "synphasor", "-r", tmp_path / "stream.pcap"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert text.count("[Checksum Status: Good]") == 4 and "Malformed" not in text
    assert re.findall(r'Station #\d+: "(.*?) *"', text) == ["BUS 30", "BUS 31", "BUS -2"]
    phasors = np.array(re.findall(r'"V_PU *", +([\d.]+)V ∠ *([-\d.]+)°', text), float)
    np.testing.assert_allclose(phasors, [[1.02, 12.5], [0.5, -170.25], [0.98, -170]] * 3, atol=1e-3)
    assert list(map(float, re.findall(r"Actual frequency value: ([\d.]+)", text))) == [60.25, 59.875, 60] * 3
    assert re.findall(r"Fraction of second \(raw\): (\d+)", text)[1:] == ["0", "8333", "16667"]


def test_all_four_formats_of_another_implementation_are_read():
    values = np.float32([[1.02, 0.5, 0.98, 1.1], [12.5, -170.25, 179, -3], [0.25, -0.125, 0, 1]])
    config = pyc37_device.configuration(4)
    channels = [Channel("map", "", bus, f"station_{bus - 1}", base_kv=200) for bus in range(1, 5)]
    reader = decoder(config.convert2bytes(), channels, [1, 2, 3, 4])
    number, found = reader.decode(one(pyc37_device.data(config, 125, values).convert2bytes()))
    assert number == 1_800_000_000 * 120 + 125
    np.testing.assert_allclose(found - [[0] * 4, [0] * 4, [0, 60, 0, 60]], values, atol=5e-3)


@pytest.mark.parametrize(("status", "good"), [(0x8000, 0), (0x4000, 0), (0x2000, 0), (0x1000, 0), (0x0A0F, 1)])
def test_a_bad_status_blanks_that_pmu_alone(status, good):
    frame = one(next(STREAM.data(VALUES, 0)))
    _, found = decoder(STREAM.configuration()).decode(frame._replace(body=status.to_bytes(2) + frame.body[2:]))
    assert np.isfinite(found).all(axis=0).tolist() == [good, True, True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Station 0,V1,1,", "row 2: a voltage in volts needs base_kv"),
        (",V1,1,200", "several voltage phasors fit"),
        ("Station 0,V1,1,200\n101,V1,1,200", "row 3: bus 1 is measured twice"),
        ("Station 0,I1,1,200", "none of the stream's stations"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(tmp_path, rows, message):
    (tmp_path / "map.csv").write_text(f"station,channel,bus,base_kv\n{rows}\n")
    with pytest.raises(InputError, match=message):
        decoder(pyc37_device.configuration(2).convert2bytes(), read_channels(tmp_path / "map.csv"), [1, 2])


@given(st.integers(1, 200), st.integers(4, 69), st.integers(1, 255))
def test_a_damaged_frame_costs_that_frame_alone_however_the_bytes_arrive(chunk, place, flip):
    frames = [bytearray(frame) for frame in STREAM.data(VALUES, 0)]
    frames[1][place] ^= flip
    content, splitter = b"junk\xaa\xff" + b"".join(frames), Splitter()
    found = [frame for k in range(0, len(content), chunk) for frame in splitter.feed(content[k : k + chunk])]
    assert [frame.head.fraction for frame in found] == [0, 16667] and splitter.damaged == 1


def test_fuzzing_finds_no_crash_hang_or_growth():
    """Checksums are made good again, so that the damage gets past them."""
    rng, config = np.random.default_rng(0), pyc37_device.configuration(2)
    bodies = one(config.convert2bytes()).body, one(pyc37_device.data(config, 1, VALUES[0, :, :2]).convert2bytes()).body
    channels, decoded = [Channel("map", "", 1, "station_0", base_kv=200)], 0

    def mutated(body):
        body = bytearray(body)
        for place in rng.integers(rng.choice([40, len(body)]), size=rng.integers(4)):
            body[place] = rng.choice([0, 0xFF, 0x7F, rng.integers(256)])
        return bytes(body[: rng.integers(len(body))] if rng.random() < 0.1 else body)

    tracemalloc.start()
    began_s, splitter = time.process_time(), Splitter()
    for _ in range(600):
        with suppress(FrameError, InputError):
            reader = decoder(pack(Kind.CONFIGURATION_2, 1, 0, 0, mutated(bodies[0])), channels, [1])
            _, values = reader.decode(
                one(pack(Kind.DATA, 1, *rng.integers(2**24, size=2).tolist(), mutated(bodies[1])))
            )
            decoded += not np.isinf(values).any()
    for junk in [rng.bytes(65535) for _ in range(20)] + [b"\xaa\x01\xff\xf1" * 16000, b"\xaa" * 65535] * 3:
        assert not list(splitter.feed(junk)) and len(splitter.pending) <= 65535
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert decoded > 100 and peak < 10e6 and time.process_time() - began_s < 60
