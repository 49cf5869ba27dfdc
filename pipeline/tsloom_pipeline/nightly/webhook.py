"""Telling someone that a night failed."""

import http.client
import json
import socket
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from tsloom.credentials import scrub
from tsloom.errors import InputError, TsloomError
from tsloom_pipeline.terminal import warn

_TIMEOUT_SECONDS = 15


@contextmanager
def reporting_failure(url: str | None, what: str, date: str) -> Iterator[None]:
    """The URL is a credential for most chat services, so no message repeats it."""
    if url and not url.startswith(("http://", "https://")):
        raise InputError("--webhook must be an http:// or https:// URL.")
    try:
        yield
    except BaseException as error:
        if url:
            _post(url, what, date, error)
        raise


def _post(url: str, what: str, date: str, error: BaseException) -> None:
    if isinstance(error, Exception):
        cause = scrub(str(error) if isinstance(error, TsloomError) else repr(error))[:2000]
    else:
        cause = "It was stopped by a signal."
    text = f"tsloom nightly {what} failed on {date}. {cause}"  # the field that chat services show
    body = {"text": text, "status": "failed", "date": date, "error": cause}
    body["host"] = socket.gethostname()
    try:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException) as failure:
        reason = getattr(failure, "reason", type(failure).__name__)
        warn(f"The webhook could not be called: {reason}.")
