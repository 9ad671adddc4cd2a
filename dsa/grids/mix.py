"""The scenario mixes: how operating points and events are drawn."""

import hashlib
from enum import StrEnum
from typing import ClassVar, Self

from pydantic import Field, field_validator, model_validator

from dsa.errors import InputError
from dsa.grids.model_errors import LARGEST_ERROR
from dsa.settings import Settings


class EventKind(StrEnum):
    NORMAL_CLEARING = "normal_clearing"
    LONG_FAULT = "long_fault"
    STUCK_BREAKER = "stuck_breaker"
    TWO_LINES = "two_lines"
    BUS_OR_TRANSFORMER = "bus_or_transformer"
    LOSS_OF_SUPPLY = "loss_of_supply"
    # Drawn only when named, to try a model on events that it has not learnt.
    THREE_LINES = "three_lines"
    RECLOSING = "reclosing"
    UNCLEARED = "uncleared"


OUTSIDE_KINDS = (EventKind.THREE_LINES, EventKind.RECLOSING, EventKind.UNCLEARED)
FIELD_KINDS = tuple(kind for kind in EventKind if kind not in OUTSIDE_KINDS)


class _Shared(Settings):
    """Operating points and long faults. Pairs are the ends of a uniform range."""

    load_scale: tuple[float, float] = (0.85, 1.10)  # of the total load
    load_spread: float = Field(default=0.08, ge=0, lt=1)  # of each load about that
    dispatch_spread: float = Field(default=0.15, ge=0, le=1)  # of each unit, within its limits
    units_off_share: float = Field(default=0.03, ge=0, le=0.5)  # each running unit's chance of being off
    lines_out_share: float = Field(default=0.02, ge=0, le=0.5)  # each line's chance of being out
    max_lines_out: int = Field(default=5, ge=0, le=1000)  # large grids draw up to this many instead
    voltage_pu: tuple[float, float] = (0.90, 1.10)  # a point outside is drawn again
    clearing_time_s: tuple[float, float] = (0.05, 0.40)
    unstable_share: tuple[float, float] = (0.20, 0.30)  # fault locations lean until the estimated share is in here
    even_share: float = Field(default=0.2, gt=0, le=1)  # of the faults fall anywhere, whatever the lean
    cases_per_point: int = Field(default=32, ge=1, le=32)

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name, value in self:
            if isinstance(value, tuple) and name != "kinds" and not 0 <= value[0] <= value[1]:
                raise ValueError(f"{name} must be a low and a high value, in that order, and not negative")
        return self

    @property
    def digest(self) -> str:
        """The hash to record with every accuracy figure."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


class Mix(_Shared):
    """The defaults are the standard mix of the evaluation protocol: one three-phase line fault."""

    name: ClassVar[str] = "standard"
    kinds: ClassVar[tuple[EventKind, ...]] = (EventKind.LONG_FAULT,)

    @property
    def last_event_s(self) -> float:
        return self.clearing_time_s[1]


class FieldMix(_Shared):
    """The defaults are the field mix: what a control room sees, on a grid whose model is not exact."""

    name: ClassVar[str] = "field"

    kinds: tuple[EventKind, ...] = Field(default=FIELD_KINDS, min_length=1)  # in equal shares
    normal_clearing_s: tuple[float, float] = (0.05, 0.12)
    delayed_clearing_s: tuple[float, float] = (0.15, 0.30)  # behind a stuck breaker
    dead_time_s: tuple[float, float] = (0.3, 1.0)  # before reclosing
    uncleared_s: tuple[float, float] = (3.0, 5.0)
    line_end_share: float = Field(default=0.5, ge=0, le=1)  # of line faults, other than long ones, are at the very end
    zero_sequence_ratio: float = Field(default=1.0, gt=0)  # Z0 / Z1 at a ground fault. Z2 equals Z1
    double_ground_share: float = Field(default=0.5, ge=0, le=1)  # of ground faults take two phases, and the rest one
    transfer_share: float = Field(default=0.35, ge=0, le=1)  # of the points have a heavy transfer between two areas
    transfer_deg: tuple[float, float] = (10.0, 30.0)  # that it adds to the angle between them
    inertia_error: float = Field(default=0.1, ge=0, le=LARGEST_ERROR)  # at the most, either way
    gain_error: float = Field(default=0.2, ge=0, le=LARGEST_ERROR)  # of exciters and governors
    load_error: float = Field(default=0.2, ge=0, le=LARGEST_ERROR)  # in the share of P that holds its current

    @field_validator("kinds")
    @classmethod
    def _each_once(cls, kinds: tuple[EventKind, ...]) -> tuple[EventKind, ...]:
        return tuple(dict.fromkeys(kinds))

    @property
    def last_event_s(self) -> float:
        normal_s = self.normal_clearing_s[1]
        latest_s = {
            EventKind.LONG_FAULT: self.clearing_time_s[1],
            EventKind.STUCK_BREAKER: self.delayed_clearing_s[1],
            EventKind.RECLOSING: 2 * normal_s + self.dead_time_s[1],
            EventKind.UNCLEARED: self.uncleared_s[1],
        }
        return max(latest_s.get(kind, normal_s) for kind in self.kinds)


AnyMix = Mix | FieldMix
MIXES: dict[str, AnyMix] = {mix.name: mix for mix in (FieldMix(), Mix())}


def mix_named(name: str) -> AnyMix:
    if name not in MIXES:
        raise InputError(f"there is no mix named {name!r}: they are {' and '.join(MIXES)}")
    return MIXES[name]
