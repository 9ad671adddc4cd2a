"""The frames of IEEE C37.118.2 (2005 and 2011), and how to cut a byte stream into them."""

from binascii import crc_hqx
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from construct import (
    Array,
    BitStruct,
    Const,
    ConstructError,
    Container,
    Default,
    ExprAdapter,
    Flag,
    GreedyBytes,
    Int8ub,
    Int16sb,
    Int16ub,
    Int24ub,
    Int32ub,
    Padding,
    PrefixedArray,
    Rebuild,
    Struct,
    Terminated,
    len_,
    this,
)
from construct import Bytes as Raw

SYNC = 0xAA
VERSIONS = (1, 2)
LARGEST_FRAME = 0xFFFF
CHECK_BYTES = 2
MOST_BAD_CHECKSUMS = 64  # in one read; past that it is junk, and searching it all could take seconds
VOLTAGE_PHASOR = 0
PHASOR_STEP = 1e-5  # volts in one count of a phasor's scale


class Kind(IntEnum):
    DATA = 0
    HEADER = 1
    CONFIGURATION_1 = 2
    CONFIGURATION_2 = 3
    COMMAND = 4
    CONFIGURATION_3 = 5


class Command(IntEnum):
    STOP = 1
    START = 2
    SEND_CONFIGURATION_2 = 5


class FrameError(ValueError):
    """A frame with a good checksum makes no sense."""


NAME = ExprAdapter(
    Raw(16),
    lambda raw, _: raw.decode(errors="replace").strip("\0 "),
    lambda text, _: text.encode()[:16].ljust(16),
)
HEAD = Struct(
    "sync" / Const(SYNC, Int8ub),
    "kind_and_version" / Int8ub,
    "size" / Int16ub,
    "id_code" / Int16ub,
    "second" / Int32ub,
    "time_quality" / Int8ub,
    "fraction" / Int24ub,
)
HEAD_BYTES = HEAD.sizeof()
STATION = Struct(
    "name" / NAME,
    "id_code" / Int16ub,
    "format"
    / BitStruct(Padding(12), "float_frequency" / Flag, "float_analogs" / Flag, "float_phasors" / Flag, "polar" / Flag),
    "phasor_count" / Rebuild(Int16ub, len_(this.phasor_names)),
    "analog_count" / Default(Int16ub, 0),
    "digital_count" / Default(Int16ub, 0),
    "phasor_names" / Array(this.phasor_count, NAME),
    "other_names" / Default(Raw(16 * (this.analog_count + 16 * this.digital_count)), b""),
    "phasor_units" / Array(this.phasor_count, Struct("kind" / Int8ub, "scale" / Int24ub)),
    "other_units" / Default(Raw(4 * (this.analog_count + this.digital_count)), b""),
    "nominal" / BitStruct(Padding(15), "fifty_hz" / Flag),
    "changes" / Default(Int16ub, 0),
)
CONFIGURATION = Struct(
    Padding(1),
    "time_base" / Int24ub,
    "stations" / PrefixedArray(Int16ub, STATION),
    "rate" / Int16sb,  # frames a second; if negative, seconds a frame
    Terminated,
)
COMMAND = Struct("command" / Int16ub, "extension" / Default(GreedyBytes, b""))


class Frame(NamedTuple):
    head: Container
    body: bytes

    @property
    def kind(self) -> int:
        return self.head.kind_and_version >> 4

    def parsed(self, declaration: Struct) -> Any:
        try:
            return declaration.parse(self.body)
        except ConstructError as error:
            raise FrameError(f"a {Kind(self.kind).name.lower()} frame is malformed: {error.path}") from None


def pack(kind: Kind, id_code: int, second: int, fraction: int, body: bytes) -> bytes:
    size = HEAD_BYTES + len(body) + CHECK_BYTES
    stamp = {"second": second, "time_quality": 0, "fraction": fraction}
    frame = HEAD.build({"kind_and_version": kind << 4 | VERSIONS[0], "size": size, "id_code": id_code, **stamp}) + body
    return frame + _checksum(frame).to_bytes(CHECK_BYTES)


class Splitter:
    """Finds the frames in a byte stream, and its place again after damage. It holds at most one frame and one read."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self.damaged = 0

    def feed(self, received: bytes) -> Iterator[Frame]:
        pending, bad = self.pending, 0
        pending += received
        while (start := pending.find(SYNC)) >= 0 and bad < MOST_BAD_CHECKSUMS:
            del pending[:start]
            if len(pending) < HEAD_BYTES:
                return
            (kind, version), size = divmod(pending[1], 16), int.from_bytes(pending[2:4])
            if kind <= Kind.CONFIGURATION_3 and version in VERSIONS and size >= HEAD_BYTES + CHECK_BYTES:
                if len(pending) < size:
                    return
                frame = bytes(pending[:size])
                if not _checksum(frame):  # a frame followed by its checksum sums to zero
                    del pending[:size]
                    yield Frame(HEAD.parse(frame[:HEAD_BYTES]), frame[HEAD_BYTES:-CHECK_BYTES])
                    continue
                bad, self.damaged = bad + 1, self.damaged + 1
                if pending[size : size + 1] in (b"", bytes([SYNC])):  # its size was right, so skip it whole
                    del pending[: size - 1]
            del pending[:1]
        pending.clear()


def _checksum(content: bytes) -> int:
    return crc_hqx(content, 0xFFFF)
