"""What each sandbox back end offers, and what it is given: settings, toolchains and guests."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from threading import Event
from typing import Literal, Protocol

from stress_stack.domain.files import Digest
from stress_stack.sandbox.process import Limits, Process, Recipe, Result, Toolchain

GUEST = "/opt/harness"


@dataclass(frozen=True)
class SandboxSettings:
    """How this machine's sandbox is set up. None of it goes into a step's key."""

    backend: Literal["auto", "docker", "bubblewrap"] = "auto"
    ca_bundle: Path | None = None
    """Certificates that installs trust. None: the file that SSL_CERT_FILE names, if any."""
    build_network: str | None = None
    """The Docker network for installs. None: the daemon's bridge, or `host` if it has none."""
    hidden: tuple[Path, ...] = ()
    """Never visible, even inside a folder that is bound: the user's checkout and the store."""
    install_variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Index URLs and credentials. Only installs get them."""
    withhold_credentials: bool = False
    """Installs then get only the addresses of indexes and proxies, as for a stranger's code."""
    owner: str = ""
    """Names the repository whose code is installed. Two owners share no download cache."""


@dataclass(frozen=True)
class Guest:
    """What a program of this machine, such as an agent, brings into a sandbox for one run.

    It holds paths of this machine, so it is no part of a Process, and never of a step's key.
    """

    files: tuple[Path, ...] = ()
    """Files and folders, each read-only at `place_of` it."""
    runtimes: tuple[Path, ...] = ()
    """Python installations, each read-only at its own path and without its packages."""
    socket: Path | None = None
    """A Unix socket that the process reaches through its standard streams: see `tunnel`.

    The process must end when its input does.
    """
    network: bool = False
    secrets: tuple[bytes, ...] = field(default=(), repr=False)
    """Taken out of its log and its outputs."""


NO_GUEST = Guest()


def place_of(path: Path) -> str:
    """Where a guest's file appears. Relative paths between such files keep working."""
    return str(PurePosixPath(GUEST, *path.parts[1:]))


@dataclass(frozen=True)
class HostToolchain:
    """A toolchain installed on this machine, for a back end that has no image."""

    fingerprint: str
    """Changes whenever the toolchain does, and holds no path."""
    binds: tuple[Path, ...]
    """Read-only, each at its own path."""
    masks: tuple[Path, ...]
    """Folders inside those that are shown empty: the toolchain's own installed packages."""
    programs: tuple[tuple[str, Path], ...]
    """Commands on PATH, by name: links to files inside `binds`."""
    installers: tuple[tuple[str, Path], ...] = ()
    """Self-contained programs, on PATH only while installing: what `tools.sh` adds to an image."""
    image: str | None = None
    """The base image that has the same release of the toolchain."""


@dataclass(frozen=True)
class ToolchainRequest:
    image: str
    find_on_host: Callable[[], HostToolchain]
    """Raises SetupError when the machine has none that fits."""
    is_image_fixed: bool = False
    """If not, the toolchain names the image that stands for exactly what was found."""

    def on(self, image: str) -> "ToolchainRequest":
        """For an image that the user or a record names."""
        return replace(self, image=image, is_image_fixed=True)


class Sandbox(Protocol):
    """Safe to share between threads. Its own failures are SandboxError, never a Result."""

    @property
    def name(self) -> str: ...

    def toolchain(self, request: ToolchainRequest) -> Toolchain:
        """Find what `request` asks for. A recipe may only name a toolchain found this way."""

    def build(self, recipe: Recipe, cancel: Event | None = None) -> None:
        """Make sure that the environment exists here. BuildError ends with the installer's log."""

    def run(self, process: Process, cancel: Event | None = None, guest: Guest = NO_GUEST) -> Result:
        """No descendant outlives this call. Setting `cancel` ends it with CancelledError."""

    def run_image(
        self,
        context: Digest,
        dockerfile: str,
        limits: Limits,
        runs: int = 1,
        cancel: Event | None = None,
    ) -> Result | None:
        """Build the Dockerfile at that path in `context`, and run the image's default command.

        The run has no network or capabilities, and no outputs. A failed build is a BuildError.
        It is made `runs` times, each in a new container, or until one fails.
        None from a back end that has no images.
        """
