"""The environment variables that tests and services run with, and a library to preload."""

from __future__ import annotations

import os

from .request import Request

# Moves the calendar forward by DAYS, for programs that ask libc for the time.
CALENDAR_SHIFT = """\
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = syscall(SYS_clock_gettime, clock, now);
    if (!failed && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += DAYS * 86400L;
    return failed;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? (*copy = now.tv_sec) : now.tv_sec;
}

int gettimeofday(struct timeval *moment, void *zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (moment) *moment = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}
"""
_DROPPED_PREFIXES = (
    *("PYTHON", "PYTEST", "PY_", "COVERAGE_", "COV_CORE_", "LC_", "GITHUB_"),
    *("KIT_", "TEST_RUNNER_"),
)
_DROPPED = frozenset(
    {
        *("CI", "BUILD_NUMBER", "LANGUAGE", "OLDPWD", "_", "_ARGCOMPLETE"),
        *("COLUMNS", "LINES", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE"),
    }
)


def variables(request: Request, folder: str, scratch: str, *programs: str) -> dict[str, str]:
    """`programs` are folders to search before the system's."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)
    }
    search = ["/opt/project/bin", "/opt/env/bin", *programs]
    search += kept.get("PATH", "/usr/local/bin:/usr/bin:/bin").split(":")
    home = kept.get("HOME", "")
    return {
        **kept,
        "PATH": ":".join(dict.fromkeys(filter(os.path.isabs, search))),
        "HOME": home if os.access(home, os.W_OK) else scratch,
        "PWD": folder,
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        **request.variables,
        "TZ": request.time_zone,
    }
