"""What a toolchain needs beside its own programs, so that a kit can run on it."""

import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from stress_stack.sandbox.protocol import HostToolchain

DEBIAN_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]")
APT = """\
if [ -n "$required$wanted" ]; then
    apt-get update -qq
    # CI files name Ubuntu's packages, which this system may not have.
    for name in $wanted; do
        if apt-get install --simulate -qq "$name" > /dev/null 2>&1; then
            required="$required $name"
        fi
    done
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $required
    rm -rf /var/lib/apt/lists/*
fi
"""
"""Installs the Debian packages in `$required`, and those in `$wanted` that exist."""

_LACKING = """\
lacking() {
    for name in "$@"; do
        dpkg-query -W -f '${Status}' "$name" 2> /dev/null | grep -q 'ok installed' ||
            printf '%s ' "$name"
    done
}
"""


def host_toolchain(
    fingerprint: str,
    binds: Iterable[Path],
    programs: Iterable[tuple[str, Path]],
    masks: Iterable[Path] = (),
    installers: Iterable[tuple[str, Path]] = (),
    *,
    image: str,
) -> HostToolchain:
    """With the Python that runs stress-stack, less its packages, for the kit."""
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    return HostToolchain(
        fingerprint,
        tuple(dict.fromkeys((*binds, Path(sys.base_prefix).resolve()))),
        tuple(masks),
        (*programs, ("python3", python)),
        tuple(installers),
        image,
    )


def image_tools(packages: Iterable[str] = (), wanted: Iterable[str] = ()) -> str:
    """A `tools.sh` that adds Python and these Debian packages to an image that lacks them.

    It goes on without any of `wanted` that can't be had.
    """
    return (
        f"#!/bin/sh\nset -eu\n{_LACKING}"
        f"required=$(lacking {shlex.join(sorted(packages))})\n"
        f"wanted=$(lacking {shlex.join(sorted(wanted))})\n"
        "python3 -c 'import ctypes, json' 2> /dev/null || required=\"$required python3\"\n"
        f"{APT}"
    )
