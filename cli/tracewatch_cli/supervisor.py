"""Keeps child processes running, and stops them together.

Children are forked, so that they share one copy of the libraries already imported. That is safe
only while this process has no threads, no event loop and no gRPC channel.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import NoReturn

import uvloop
from setproctitle import setproctitle

from tracewatch_cli.part import STOP_SIGNALS
from tracewatch_common.errors import SetupError

logger = logging.getLogger(__name__)

# Is handed the function to call once it is ready.
Work = Callable[[Callable[[], None]], Coroutine[None, None, None]]

READY = "ready"
FIRST_RESTART_SECONDS = 0.2
LONGEST_RESTART_SECONDS = 10.0
STOP_SECONDS = 15.0

# The system libraries of macOS do not survive a fork.
if sys.platform == "linux":
    _Process = multiprocessing.get_context("fork").Process
else:
    _Process = multiprocessing.get_context("spawn").Process
# Only the supervisor holds the writing end, which closes even if that process is killed.
_LIFELINE = multiprocessing.Pipe(duplex=False)


class Child:
    """A process that reports that it is ready, or why it gave up."""

    def __init__(self, name: str, work: Work) -> None:
        self._name = name
        self._work = work
        with _stops_postponed():
            self._start(after_seconds=0)

    @property
    def sentinel(self) -> int:
        """Readable once the process has ended."""
        return self._process.sentinel

    def wait_until_ready(self) -> None:
        wait([self._reports])
        if (report := self._read_reports()) != READY:
            self._process.join()
            raise SetupError(report or self._ending())

    def restart(self) -> None:
        self._process.join()
        report = self._read_reports()
        reason = self._ending() if report in (None, READY) else report
        logger.warning("%s; restarting it", reason)
        pause = FIRST_RESTART_SECONDS if self._was_ready else 2 * self._pause
        self._start(after_seconds=min(pause, LONGEST_RESTART_SECONDS))

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait_until_stopped(self) -> None:
        self._process.join(STOP_SECONDS)
        self._process.kill()
        self._process.join()

    def _start(self, after_seconds: float) -> None:
        self._pause = max(after_seconds, FIRST_RESTART_SECONDS)
        self._was_ready = False
        self._reports, reporter = multiprocessing.Pipe(duplex=False)
        arguments = self._name, self._work, after_seconds, reporter, *_LIFELINE
        self._process = _Process(target=_run_child, args=arguments, daemon=True)
        # Or the child's collector would write to every shared object, and so copy it.
        gc.freeze()
        with reporter:
            self._process.start()

    def _read_reports(self) -> str | None:
        """The latest that has come."""
        report = None
        with suppress(EOFError):
            while self._reports.poll():
                report = self._reports.recv()
                self._was_ready |= report == READY
        return report

    def _ending(self) -> str:
        return f"The {self._name} part ended with status {self._process.exitcode}"


def interrupt_at_first_stop() -> None:
    """A launcher passes on a Ctrl-C that we got too, and that must not cut the stop short."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)


def keep_alive(children: Sequence[Child]) -> NoReturn:
    while True:
        ended = wait([child.sentinel for child in children])
        for child in children:
            if child.sentinel in ended:
                with _stops_postponed():
                    child.restart()


def stop(children: Sequence[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.wait_until_stopped()


@contextmanager
def _stops_postponed() -> Iterator[None]:
    """A stop in the middle of a fork would be lost, or run in the child as the supervisor's."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _run_child(
    name: str,
    work: Work,
    after_seconds: float,
    reporter: Connection,
    lifeline: Connection,
    supervisors_end: Connection,
) -> None:
    setproctitle(f"tracewatch {name}")
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    supervisors_end.close()
    threading.Thread(target=_stop_with_supervisor, args=[lifeline], daemon=True).start()
    time.sleep(after_seconds)
    try:
        uvloop.run(work(lambda: reporter.send(READY)))
    except SetupError as error:
        reporter.send(str(error))
        sys.exit(1)


def _stop_with_supervisor(lifeline: Connection) -> None:
    wait([lifeline])
    os.kill(os.getpid(), signal.SIGTERM)
    # Nobody is left to end a part that does not stop, and it would keep its port and its data.
    time.sleep(STOP_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)
