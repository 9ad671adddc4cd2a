"""What `dsa watch` knows, for its JSON lines, status page, health check and metrics."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NoReturn

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.learn.model import CARD, Model, is_model, load_model
from dsa.learn.trust.verdicts import Verdict
from dsa.online.assessor import LEVELS, Report

RECENT = 50  # verdicts that the page lists, and that drift is judged on
HOLD_S = 60.0  # an event stays on show this long after it ends
MODEL_POLL_S = 1.0
LATENCY_BUCKETS_S = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.05, 0.5, 5)


class Board:
    def __init__(self, folder: Folder, write: Callable[[Report], None]) -> None:
        self._folder, self._write = folder, write
        self._card = is_model(folder) and folder.read(CARD)  # first, so that a change while loading is not missed
        self.model = load_model(folder)
        self.digest = self.model.digest
        self.live, self.cause = False, "starting"
        self._latest: Report | None = None  # of the latest event
        self._shown_until_s = math.inf
        self.recent: deque[Report] = deque(maxlen=RECENT)
        self.notices: dict[str, str] = {}  # those in force, by topic
        self._novelty: deque[float] = deque(maxlen=RECENT)
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.frames = Counter("dsa_frames", "Data frames, by what became of them", ["outcome"], registry=registry)
        self.latency = Histogram(
            "dsa_verdict_latency_seconds", "From input to verdict", buckets=LATENCY_BUCKETS_S, registry=registry
        )
        self.pmus = Gauge("dsa_pmus_reporting", "PMUs with good data in the latest frame", registry=registry)
        self._verdicts = Counter("dsa_verdicts", "Verdicts given", ["verdict"], registry=registry)
        for verdict in Verdict:
            self._verdicts.labels(verdict)
        gauges: dict[str, tuple[str, Callable[[], float]]] = {
            "dsa_input_live": ("1 while the stream or the snapshots arrive", lambda: self.live),
            "dsa_alarm_level": ("0 quiet or stable, 1 uncertain, 2 unstable", self._alarm_level),
            "dsa_drift": ("1 while drift is sustained", lambda: "drift" in self.notices),
        }
        for name, (meaning, read) in gauges.items():
            Gauge(name, meaning, registry=registry).set_function(read)

    def post(self, report: Report) -> None:
        """`time_s` is the input's own time, in seconds since 1970."""
        when = datetime.fromtimestamp(report.get("time_s", time.time()), UTC)
        report = report | {"time": when.isoformat(timespec="milliseconds")}
        self._write(report)
        if report["type"] in ("event", "verdict"):
            self._latest, self._shown_until_s = report, math.inf
        if report["type"] == "event_end":
            self._shown_until_s = time.monotonic() + HOLD_S
        if report["type"] == "verdict":
            self.recent.appendleft(report)
            self._verdicts.labels(report["verdict"]).inc()
            if report.get("novelty") is not None:
                self._novelty.append(report["novelty"])
                self.notice("drift", self.model.drift_notice(self._novelty) or "")

    def notice(self, topic: str, text: str) -> None:
        """Put a notice in force, or with no text withdraw it."""
        if not text:
            self.notices.pop(topic, None)
        elif text != self.notices.get(topic):
            self.notices[topic] = text
            self.post({"type": "notice", "topic": topic, "text": text})

    def set_live(self, live: bool, cause: str = "") -> None:
        if (live, cause) != (self.live, self.cause):
            self.live, self.cause = live, cause
            self.post({"type": "input", "state": "live" if live else "dead", "cause": cause})

    def announce_model(self) -> None:
        self.post({"type": "model", "model": self.digest, "bound": self.model.card.bound})

    async def follow_model(self, take: Callable[[Model], None]) -> NoReturn:
        """Offer each new model in the folder to `take`, which may refuse it. The old one serves until then."""
        while True:
            await asyncio.sleep(MODEL_POLL_S)
            try:
                card = await asyncio.to_thread(self._folder.read, CARD)
                if card != self._card:
                    take(model := await asyncio.to_thread(load_model, self._folder))
                    self.model, self.digest, self._card = model, model.digest, card
                    self._novelty.clear()
                    self.notice("drift", "")
                    self.announce_model()
                self.notice("model", "")
            except (InputError, OSError) as error:
                self.notice("model", f"The model {self.digest} stays in use: {error}")

    def status(self) -> dict[str, Any]:
        card = self.model.card
        return {
            "live": self.live,
            "cause": self.cause,
            "shown": self._shown,
            "recent": list(self.recent),
            "notices": [*self.notices.values(), *(f"Approximated: {line}" for line in card.coverage.approximations)],
            "model": {"digest": self.digest, "grid": card.coverage.grids[0], "bound": card.bound},
        }

    @property
    def _shown(self) -> Report | None:
        return self._latest if time.monotonic() < self._shown_until_s else None

    def _alarm_level(self) -> int:
        return LEVELS.index(shown.get("verdict", Verdict.UNCERTAIN)) if (shown := self._shown) else 0
