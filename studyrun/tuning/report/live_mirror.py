"""Keeping MLflow up to date from a thread, so that a slow or absent server stalls no trial."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from studyrun.reporting.tracking import Tracking
from studyrun.tuning.record import Record
from studyrun.tuning.trial import Trial

if TYPE_CHECKING:
    from studyrun.tuning.analysis.study import Findings
    from studyrun.tuning.report.mirror import Mirror

_RETRY_SECONDS = 5


class LiveMirror:
    def __init__(self, tracking: Tracking, record: Record, say: Callable[[str], None]) -> None:
        self._tracking, self._record, self._say = tracking, record, say
        self._pending = deque[Trial]()
        self._mirror: Mirror | None = None
        self._down = False
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def add(self, trial: Trial) -> None:
        self._pending.append(trial)
        self._news.set()
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        """End the thread, so that it writes nothing once the study's folder is unlocked."""
        self._closing.set()
        self._news.set()
        if self._thread.is_alive():
            self._thread.join()

    def publish(self, findings: Findings) -> bool:
        """Bring MLflow fully up to date. Returns whether that worked."""
        self.stop()
        return self._attempt(lambda mirror: mirror.publish(findings, self._record.folder))

    def _follow(self) -> None:
        while self._news.wait() and not self._closing.is_set():
            self._news.clear()
            while not self._attempt(lambda mirror: None) and not self._closing.wait(_RETRY_SECONDS):
                pass
            if self._closing.is_set():
                return

    def _attempt(self, then: Callable[[Mirror], None]) -> bool:
        try:
            from studyrun.tuning.report.mirror import (
                Mirror,  # here, to load MLflow beside the trials
            )

            if self._mirror is None or (self._closing.is_set() and self._mirror.is_stale()):
                self._mirror = Mirror(self._tracking, self._record.header)
                self._pending.extend([trial for trial in self._record.trials if trial.outcome])
            while self._pending:
                self._mirror.add(self._pending.popleft())
            then(self._mirror)
        except Exception as error:
            # A request that failed may still have been carried out, so look again before writing.
            self._mirror = None
            if not self._down:
                cause = self._tracking.cause(error)
                self._say(f"MLflow cannot be written to; the record is not affected. {cause}")
            self._down = True
            return False
        if self._down:
            self._say("MLflow is back, and has caught up.")
        self._down = False
        return True
