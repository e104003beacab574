"""A process as a frozen value, and what comes of running one."""

from dataclasses import dataclass, field
from enum import StrEnum

from stress_stack.domain.files import Digest

# The same on both back ends, and in the images that tasks are exported to.
TREE = "/testbed"
ENVIRONMENT = "/opt/env"
PROGRAMS = "/opt/programs"
RECIPE = "/opt/recipe"
PROJECT = "/opt/project"
VERIFIER = "/opt/verifier"
OUTPUTS = "/out"
DOWNLOADS = "/downloads"


@dataclass(frozen=True)
class Toolchain:
    """What a process runs on. It goes into step keys, so it holds no path of this machine."""

    backend: str
    platform: str
    """Such as `linux/amd64`."""
    digest: str
    """The image's id, or the fingerprint of the host's toolchain."""
    image: str
    """The base image that a Dockerfile names, whichever back end is in use."""


@dataclass(frozen=True)
class Recipe:
    """How to build an environment; its key stands for the environment itself."""

    toolchain: Toolchain
    files: Digest
    """A tree, found at RECIPE while the environment is built, with two POSIX shell scripts.

    `tools.sh` adds the installer's own tools to an image, under /usr/local/bin; a host toolchain
    brings them along instead. `install.sh` fills ENVIRONMENT. Both have the network.
    It may also pin packages, which are then at PROGRAMS: see programs.py.
    """


@dataclass(frozen=True)
class Limits:
    memory: int = 2 * 2**30
    seconds: int = 900
    processes: int = 512
    log_bytes: int = 2**20
    """A longer log loses its middle."""
    output_bytes: int = 2**30
    """A process that prints this much, or writes one file this large, is stopped."""


@dataclass(frozen=True)
class Process:
    description: str
    argv: tuple[str, ...]
    recipe: Recipe
    """The environment, read-only at ENVIRONMENT. It is built first if this machine lacks it."""
    tree: Digest
    """A throw-away, writable copy at TREE, which is the working folder."""
    mounts: tuple[tuple[str, Digest], ...] = ()
    """More trees, each read-only at its path."""
    variables: tuple[tuple[str, str], ...] = ()
    installs: bool = False
    """It gets the network, the installer's tools and the cache at DOWNLOADS. Never for tests."""
    limits: Limits = field(default_factory=Limits)


class Ending(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "ran out of memory"
    TOO_MANY_PROCESSES = "started too many processes"
    TOO_MUCH_OUTPUT = "wrote too much"


@dataclass(frozen=True)
class Result:
    ending: Ending
    status: int
    """As a shell reports it: 128 + N after signal N."""
    log: Digest
    """A blob: standard output and error, as they came."""
    outputs: Digest
    """A tree: what the process left in OUTPUTS."""

    @property
    def ok(self) -> bool:
        return self.ending is Ending.EXITED and self.status == 0
