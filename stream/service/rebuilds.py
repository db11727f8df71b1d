"""The service's side of rebuilding: it takes stock of the store, and starts a process when one is due."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from ..store.cycles import Cycles, Version
from ..store.store import Store
from .options import ServiceSettings
from .rest import REST_PER_WORK, Rest
from .schedule import LOOK_FOR_DRIFT, Rebuild, Stock, due

WORKER = [sys.executable, "-P", "-m", f"{__package__}.worker"]
LOOK_EVERY_S = 60
RETRY_S = 600

logger = logging.getLogger("cycletap")


class Rebuilds:
    """The public attributes are for the metrics, and may be read from any thread."""

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        self._store, self._settings = store, settings
        self._thread = threading.Thread(target=self._keep_current, name="cycletap rebuilds", daemon=True)
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._retry_at_s = self._drift_at_s = 0.0
        self._may_change_recipe = True  # once only, or two services on one store would take turns for ever
        self.stocktaking = threading.Lock()
        self.stock = Stock()
        self.last = Rebuild(time.time())
        self.current: Version | None = None
        self.is_running = False
        self.finished = self.failures = self.drifts = 0
        self.duration_s: float | None = None
        self.failure: str | None = None  # of the latest attempt

    @property
    def state(self) -> str:
        """Where the cycle stands, in words."""
        driving_s, duration_s = self.stock.driving_s, self._settings.pipeline.cycle.duration
        if driving_s <= duration_s and not self.current:
            return f"no cycle yet: too little driving, {driving_s:,} s for a cycle of {duration_s:,} s"
        return self.last.outcome or "no rebuild yet"

    def start(self) -> None:
        self._thread.start()

    def nudge(self) -> None:
        """The store has changed."""
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()

    def conclude(self, is_stopped: Callable[[], bool]) -> None:
        """Rebuild now and wait for it, unless that could change nothing."""
        self.stop()
        self._take_stock()
        same_input = (self.stock.fingerprint, self._settings.recipe)
        is_sound = not self.last.has_lost(self.current)
        if is_sound and same_input == (self.last.stock.fingerprint, self.last.recipe):
            logger.info("nothing is new since the last rebuild")
        elif self.stock.driving_s > self._settings.pipeline.cycle.duration:
            self._run("end of replay", is_stopped, in_background=False)
        else:
            logger.info("%s", "too little driving for a new cycle" if self.current else self.state)

    def _keep_current(self) -> None:
        every_s = min(LOOK_EVERY_S, self._settings.rebuild_every_s or LOOK_EVERY_S)
        rest = Rest()
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                with rest.earned():
                    self._take_stock()
                if reason := self._due():
                    self._run(reason, self._stopping.is_set, in_background=True)
            except Exception as error:  # this thread must outlive any state of the store
                self._fail(str(error))
            self._wake.wait(max(every_s, rest.left_s))

    def _take_stock(self) -> None:
        with self.stocktaking:
            self.stock = Stock.of(self._store, self._settings.pipeline.trips)
        self.last = Rebuild.load(self._store) or self.last
        self.current = Cycles(self._store).current()

    def _due(self) -> str | None:
        settings, now_s = self._settings, time.monotonic()
        if not settings.rebuild_every_s or now_s < self._retry_at_s:
            return None
        if self._may_change_recipe and self.last.recipe not in (None, settings.recipe):
            return "new settings"
        if self.failure:
            return "retry"
        if self.last.has_lost(self.current):
            return "a damaged cycle"
        duration_s = settings.pipeline.cycle.duration
        reason = due(self.last, self.stock, time.time(), settings.rebuild_every_s, duration_s)
        return None if reason == LOOK_FOR_DRIFT and now_s < self._drift_at_s else reason

    def _run(self, reason: str, is_stopped: Callable[[], bool], in_background: bool) -> None:
        jobs = self._settings.pipeline.jobs or (1 if in_background else None)
        job = {"store": self._store.location, "recipe": self._settings.recipe, "reason": reason}
        started_s, self.is_running = time.monotonic(), True
        try:
            failure = _work(job | {"jobs": jobs, "in_background": in_background}, is_stopped)
        finally:
            self.is_running = False
        took_s = time.monotonic() - started_s
        self._drift_at_s = time.monotonic() + REST_PER_WORK * took_s
        if failure:
            if not is_stopped():
                self._fail(failure)
            return
        self._take_stock()
        self.failure, self._may_change_recipe = None, False
        self.drifts += bool(self.last.drifted)
        if self.last.drifted or reason != LOOK_FOR_DRIFT:
            self.finished, self.duration_s = self.finished + 1, took_s
            logger.info("%s", self.last.outcome)

    def _fail(self, cause: str) -> None:
        self.failure = f"the rebuild failed, and any earlier cycle stays current: {cause}"
        self.failures += 1
        self._retry_at_s = time.monotonic() + min(RETRY_S, self._settings.rebuild_every_s or RETRY_S)
        logger.warning("%s", self.failure)


def _work(job: dict[str, object], is_stopped: Callable[[], bool]) -> str | None:
    """Run the rebuild process, and give the cause if it fails."""
    with (
        subprocess.Popen(
            WORKER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the service to act on
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        assert process.stdin
        assert process.stdout
        process.stdin.write(f"{json.dumps(job)}\n".encode())
        output = pool.submit(process.stdout.read)
        while wait([output], 0.2).not_done:
            if is_stopped():
                process.kill()
        status = process.wait()
    lines = output.result().decode(errors="replace").splitlines()
    if status == 0:
        return None
    return lines[-1] if lines and status > 0 else f"its process ended with status {status}"
