"""The parts that every back end's recipes share.

A recipe is a folder of files that builds an environment. Its `tools.sh` adds programs to an image,
and is not run on a host toolchain. Its `install.sh` fills `/opt/env`. Both have the network.
"""

import re
import shlex
from collections.abc import Iterable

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


def image_tools(packages: Iterable[str] = (), wanted: Iterable[str] = ()) -> str:
    """A `tools.sh` that adds Python and these Debian packages to an image that lacks them.

    A missing one of `packages` fails the build. Those of `wanted` are only guesses, and are skipped
    if they can't be had.
    """
    return (
        f"#!/bin/sh\nset -eu\n{_LACKING}"
        f"required=$(lacking {shlex.join(sorted(packages))})\n"
        f"wanted=$(lacking {shlex.join(sorted(wanted))})\n"
        "python3 -c 'import ctypes, json' 2> /dev/null || required=\"$required python3\"\n"
        f"{APT}"
    )


def bare_recipe(tools: str) -> dict[str, bytes]:
    """The toolchain with this `tools.sh` and nothing installed, to resolve dependencies in."""
    return {"tools.sh": tools.encode(), "install.sh": b"#!/bin/sh\n"}


def line_list(lines: Iterable[str]) -> bytes:
    """A file with one entry on each line."""
    return "".join(f"{line}\n" for line in lines).encode()
