"""Keeping MLflow up to date from a thread, so that a slow or absent server stalls no trial."""

import threading
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.tracking import Tracking
from studyrun.runtime.folders import locked
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.folder import DATABASE
from studyrun.tuning.record import Record, read_header
from studyrun.tuning.trial import Trial

if TYPE_CHECKING:
    from studyrun.tuning.report.mirror import RecordMirror

_RETRY_SECONDS = 5


class LiveMirror:
    """Copies a study's trials to MLflow as they finish. Failures are reported through `say`."""

    def __init__(self, tracking: Tracking, record: Record, say: Callable[[str], None]) -> None:
        self._tracking, self._record, self._say = tracking, record, say
        self._pending = deque[Trial]()
        self._mirror: RecordMirror | None = None
        self._down = False
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        """Start the thread, unless it has started. It loads MLflow, and waits for a trial."""
        if self._thread.ident is None:
            self._thread.start()

    def add(self, trial: Trial) -> None:
        """Queue a finished trial. It returns at once."""
        self._pending.append(trial)
        self._news.set()
        self.start()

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
        with suppress(Exception):  # `_attempt` meets any fault again, and reports it
            import_module("studyrun.tuning.report.mirror")
            self._tracking.load()
        while self._news.wait() and not self._closing.is_set():
            self._news.clear()
            while not self._attempt(lambda mirror: None) and not self._closing.wait(_RETRY_SECONDS):
                pass
            if self._closing.is_set():
                return

    def _attempt(self, then: Callable[[RecordMirror], None]) -> bool:
        try:
            # Only here, so that MLflow loads while the trials run.
            from studyrun.tuning.report.mirror import RecordMirror

            if self._mirror is None or (self._closing.is_set() and self._mirror.is_stale()):
                self._mirror = RecordMirror(self._tracking, self._record.header)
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


def restore(tracking: Tracking, mirrored: Container[str], say: Callable[[str], None]) -> None:
    """Log to MLflow each study in the results folder that has a report but no experiment.

    `mirrored` holds the ids of the records that MLflow already has. Messages go to `say`.
    """
    for database in sorted(tracking.out.glob(f"*/{DATABASE}")):
        folder = database.parent
        try:
            if read_header(folder)["id"] not in mirrored and (folder / REPORT).exists():
                say(f"Restoring {folder.name} to MLflow from its record.")
                with locked(folder):
                    record = Record(folder)
                    LiveMirror(tracking, record, say).publish(Findings.of(record))
        except UsageError as error:
            say(f"{folder.name} is left out: {error}")
