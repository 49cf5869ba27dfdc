"""Writing to the lake on a thread, so that no worker waits for the first one's store."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self


class Writer:
    """One write at a time. Its error comes at the next call, or at the end."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "writer")
        self._last: Future[None] | None = None

    def submit(self, write: Callable[[], None]) -> None:
        """Waits for the write before it, so that copies do not pile up."""
        self._wait()
        self._last = self._thread.submit(write)

    def is_idle(self) -> bool:
        if self._last and self._last.done():
            self._wait()
        return not self._last

    def _wait(self) -> None:
        last, self._last = self._last, None
        if last:
            last.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        # Ctrl-C does not wait out an outage. A checkpoint counts only once it is whole.
        self._thread.shutdown(wait=kind is None or issubclass(kind, Exception))
        if kind is None:
            self._wait()
