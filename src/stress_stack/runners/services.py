"""Starts the servers that tests need, and waits until they answer."""

from __future__ import annotations

import os
import time

from .processes import Child
from .request import Request

_SECONDS = 60
_LOG_TAIL = 1500


def start_services(
    request: Request, folder: str, variables: dict[str, str], scratch: str
) -> str | None:
    """Start the request's services. Returns why one did not start, or None if all did."""
    for number, service in enumerate(request.services):
        log = f"{scratch}/service-{number}.log"
        if failure := _start(service, folder, variables, log, request.test_timeout):
            return failure
    return None


def _start(
    service: dict[str, str],
    folder: str,
    variables: dict[str, str],
    log: str,
    test_timeout: int | None,
) -> str | None:
    """Wait until it answers; or else, say why it doesn't."""
    seconds = _SECONDS if test_timeout is None else min(_SECONDS, 5 * test_timeout)
    deadline = time.monotonic() + seconds
    server = Child(["/bin/sh", "-c", service["command"]], folder, variables, log)
    probe = None
    # A status of 0 is no failure: the server may have put itself in the background.
    while not server.status() and time.monotonic() < deadline:
        probe = probe or Child(["/bin/sh", "-c", service["ready"]], folder, variables, os.devnull)
        time.sleep(0.02)
        status = probe.status()
        if status == 0:
            return None
        if status is not None:
            probe = None
            time.sleep(0.05)
    status = server.status()
    reason = f"exited with status {status}" if status else f"was not ready in {seconds} s"
    return f"the service {service['name']} {reason}\n{_tail(log)}".strip()


def _tail(log: str) -> str:
    try:
        with open(log, "rb") as file:  # noqa: PTH123
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL))
            return file.read().decode(errors="replace")
    except OSError:
        return ""
