"""Writing to the lake on a thread, so that no worker waits for the first one's store."""

from collections.abc import Iterator
from threading import Thread
from typing import Self

Writes = Iterator[None]  # does one write, and then yields
_MOMENT = 2  # seconds


class Writer:
    """One job at a time. Its error comes at the next call, or at the end.

    Ctrl-C does not wait out an outage: after a moment, the job ends with the write that it is on.
    """

    def __init__(self) -> None:
        self._thread: Thread | None = None
        self._error: Exception | None = None
        self._is_dropped = False

    def submit(self, writes: Writes) -> None:
        """Waits for the job before it, so that copies do not pile up."""
        self.wait()
        self._thread = Thread(target=self._run, args=[writes], name="writer", daemon=True)
        self._thread.start()

    def is_idle(self) -> bool:
        if self._error:
            raise self._error
        return not (self._thread and self._thread.is_alive())

    def wait(self) -> None:
        if self._thread:
            self._thread.join()
        self.is_idle()

    def _run(self, writes: Writes) -> None:
        try:
            for _ in writes:
                if self._is_dropped:
                    return
        except Exception as error:
            self._error = error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None:
                self.wait()
            elif self._thread:
                self._thread.join(None if issubclass(kind, Exception) else _MOMENT)
        finally:
            self._is_dropped = True
