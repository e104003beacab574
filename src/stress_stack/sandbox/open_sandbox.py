"""Open the back end that the settings ask for, or the first that works."""

import os
from pathlib import Path

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.bubblewrap.backend import Bubblewrap
from stress_stack.sandbox.install_credentials import IndexAccess
from stress_stack.sandbox.process import Toolchain
from stress_stack.sandbox.protocol import Sandbox, SandboxSettings, ToolchainRequest
from stress_stack.store.objects import Objects

_SOCKETS = (
    "/var/run/docker.sock",
    "$XDG_RUNTIME_DIR/docker.sock",
    "$HOME/.docker/run/docker.sock",
    "$HOME/.docker/desktop/docker.sock",
    "$HOME/.colima/default/docker.sock",
)


def open_sandbox(
    settings: SandboxSettings, objects: Objects, work: Path, request: ToolchainRequest
) -> tuple[Sandbox, Toolchain]:
    """`work` is a folder for environments and trees, which threads and processes may share."""
    access = IndexAccess.of(settings)
    backends = ("docker", "bubblewrap") if settings.backend == "auto" else (settings.backend,)
    refusals: list[SetupError] = []
    for backend in backends:
        try:
            opener = _docker if backend == "docker" else Bubblewrap
            sandbox: Sandbox = opener(settings, access, objects, work)
            return sandbox, sandbox.toolchain(request)
        except SetupError as refusal:
            if len(backends) == 1:
                raise
            refusals.append(refusal)
    docker, bubblewrap = refusals
    raise SetupError(
        f"No sandbox works here. {docker.cause} {bubblewrap.cause}",
        f"For Docker: {docker.cure} For bubblewrap: {bubblewrap.cure}",
    )


def _docker(
    settings: SandboxSettings, access: IndexAccess, objects: Objects, work: Path
) -> Sandbox:
    sockets = (path for path in map(os.path.expandvars, _SOCKETS) if os.access(path, os.F_OK))
    named = os.environ.get("DOCKER_HOST")
    hosts = [named] if named else [f"unix://{path}" for path in sockets]
    if not hosts:
        raise SetupError("Docker has no socket here.", "Start its daemon, or set DOCKER_HOST.")
    # The SDK takes a tenth of a second to import.
    from stress_stack.sandbox.docker.backend import Docker

    return Docker(settings, access, objects, work, hosts)
