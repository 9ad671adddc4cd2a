"""Watching a PMU stream with a post-fault model."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from dsa.errors import InputError
from dsa.learn.model import Model
from dsa.learn.trust.safeguards import shortfall
from dsa.online.assessor import Assessor, Report
from dsa.online.board import Board
from dsa.online.c37118.client import Pdc, follow
from dsa.online.c37118.decoder import Decoder
from dsa.online.c37118.frames import CONFIGURATION, Frame, FrameError, Kind
from dsa.online.judge import require_post_fault
from dsa.pmu.channels import Channel
from dsa.pmu.checks import Quality
from dsa.pmu.window import VOLTAGE, implausible

DEAD_S = 1.0  # without a new frame that has good data
CHECK_EVERY_S = 0.2


class StreamWatch:
    """The client's receiver."""

    def __init__(self, board: Board, pdc: Pdc, channels: Sequence[Channel] | None) -> None:
        require_post_fault(board.model)
        self._board, self._pdc, self._channels = board, pdc, channels
        self.wants_configuration = True
        self._configuration: Frame | None = None
        self._fitted: Frame | None = None  # the latest configuration that a model could read
        self._decoder: Decoder | None = None
        self._assessor = Assessor(board.model, board.model.card.conditions.frame_rate)
        self._assessor.warm_up()
        self._volts = np.full(self._assessor.pmus, np.nan)
        self._number, self._good_s, self._change_pending = -1, time.monotonic(), False

    async def run(self) -> None:
        await asyncio.gather(follow(self._pdc, self), self._supervise())

    def receive(self, frame: Frame) -> None:
        if self._configuration and frame.head.id_code != self._configuration.head.id_code:
            return  # another stream on the same link
        try:
            if frame.kind == Kind.DATA and self._decoder:
                self._data(self._decoder, frame)
            elif frame.kind == Kind.CONFIGURATION_2:
                self._configure(frame)
        except FrameError as error:
            self.wants_configuration = True
            self.damaged(1)
            self._board.notice("stream", str(error))
        except InputError as error:
            if not self._fitted:
                raise
            self._dead(str(error))

    def damaged(self, frames: int) -> None:
        self._board.frames.labels("damaged").inc(frames)

    def disconnected(self, cause: str) -> None:
        self._decoder, self._configuration, self.wants_configuration = None, None, True
        self._dead(cause)

    def take(self, model: Model) -> None:
        """An open event goes on, unless the new model reads other buses."""
        require_post_fault(model)
        if model.card.coverage.pmu_buses == self._assessor.model.card.coverage.pmu_buses:
            self._assessor.take(model)
        elif self._configuration:
            self._start(model, self._configuration)
        else:
            if self._fitted:  # the stream is down, and the model must fit it when it returns
                self._decoder_for(model, self._fitted)
            self._restart(model, self._assessor.rate_hz)

    def status(self) -> dict[str, Any]:
        buses = self._assessor.model.card.coverage.pmu_buses
        names = self._decoder.stations if self._decoder else [""] * len(buses)
        volts = [round(v, 3) if self._board.live and np.isfinite(v) else None for v in self._volts.tolist()]
        return {
            "source": f"{'UDP' if self._pdc.udp else 'TCP'} {self._pdc.host}:{self._pdc.port}",
            "rate_hz": self._decoder and self._decoder.rate_hz,
            "stations": [{"bus": b, "name": n, "v_pu": v} for b, n, v in zip(buses, names, volts, strict=True)],
        }

    def _configure(self, frame: Frame) -> None:
        if not self._configuration or frame.body != self._configuration.body:
            self._decoder, self._configuration, self.wants_configuration = None, None, True
            self._start(self._board.model, frame)
        self.wants_configuration = False
        self._board.notice("stream", "")

    def _decoder_for(self, model: Model, configuration: Frame) -> Decoder:
        covered = model.card.coverage
        decoder = Decoder(configuration.parsed(CONFIGURATION), self._channels, covered.pmu_buses)
        if decoder.nominal_hz != covered.frequency_hz:
            raise InputError(
                f"the stream is of {decoder.nominal_hz:g} Hz, and the model of {covered.frequency_hz:g} Hz"
            )
        return decoder

    def _start(self, model: Model, configuration: Frame) -> None:
        self._decoder = decoder = self._decoder_for(model, configuration)
        self._configuration = self._fitted = configuration
        self._restart(model, decoder.rate_hz)
        self._board.notice("channels", "; ".join(decoder.unmatched[:5]))

    def _restart(self, model: Model, rate_hz: float) -> None:
        self._post(self._assessor.interrupt())
        events, self._assessor = self._assessor.events, Assessor(model, rate_hz)
        self._assessor.events, self._volts = events, np.full(self._assessor.pmus, np.nan)

    def _data(self, decoder: Decoder, frame: Frame) -> None:
        began_s = time.perf_counter()
        number, values = decoder.decode(frame)
        reports = self._assessor.push(number, values)
        self._post(reports)
        if any(report["type"] == "verdict" for report in reports):
            self._board.latency.observe(time.perf_counter() - began_s)
        pending = decoder.change_pending(frame)
        self.wants_configuration |= pending or self._change_pending  # the flag falls as the change is made
        self._change_pending, self._volts = pending, values[VOLTAGE]
        if number != self._number and np.count_nonzero(np.isfinite(self._volts)) >= 2:
            self._good_s = time.monotonic()
            if self._assessor.armed:
                self._board.set_live(True)
        self._number = number

    async def _supervise(self) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_EVERY_S)
            assessor, board = self._assessor, self._board
            if self._decoder and time.monotonic() - self._good_s > DEAD_S:
                await asyncio.sleep(CHECK_EVERY_S)  # if it was this process that stalled, frames are waiting
                if self._decoder and time.monotonic() - self._good_s > DEAD_S and (board.live or assessor.counts):
                    self._dead("no new frame has good data from two PMUs")
            for outcome, count in assessor.counts.items():
                board.frames.labels(outcome).inc(count)
            assessor.counts.clear()
            board.pmus.set(int(np.isfinite(self._volts).sum()) if board.live else 0)
            if board.live and not assessor.event:
                usable = int((np.isfinite(self._volts) & ~implausible(self._volts)).sum())
                card = assessor.model.card
                lack = shortfall(card.coverage, card.conditions, usable, Quality(assessor.rate_hz, assessor.tve))
                if bool(lack) != ("conditions" in board.notices):
                    board.notice("conditions", lack and f'No verdict can be "stable": {lack}. See `dsa adapt`.')

    def _dead(self, cause: str) -> None:
        self._post(self._assessor.interrupt())
        self._board.set_live(False, cause)

    def _post(self, reports: list[Report]) -> None:
        for report in reports:
            self._board.post(report)
