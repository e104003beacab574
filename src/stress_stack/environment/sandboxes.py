"""From a spec to a sandbox on this machine."""

from pathlib import Path

from stress_stack.environment.private_index import install_variables, require_own_index
from stress_stack.sandbox.choice import open_sandbox
from stress_stack.sandbox.process import Toolchain
from stress_stack.sandbox.protocol import Sandbox, ToolchainRequest
from stress_stack.sandbox.settings import Settings
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.paths import path_of
from stress_stack.spec.trust import require_trust, trusts_code
from stress_stack.store.store import Store

_GUARDED = (
    "sandbox.backend",
    "sandbox.build_network",
    "sandbox.ca_bundle",
    "stages.container.base_image",
)


def sandbox_for(
    loaded: LoadedSpec,
    store: Store,
    request: ToolchainRequest,
    owner: str,
    hidden: tuple[Path, ...] = (),
    is_trusted: bool | None = None,
) -> tuple[Sandbox, Toolchain]:
    """`owner` is the place of the repository, or of the tasks, whose code will run.

    `hidden` and the store are never visible inside, wherever they lie.
    `is_trusted` is for a worker, whose caller knows whether the repository is.
    """
    require_trust(loaded, *_GUARDED)
    if is_trusted is None:
        require_own_index(loaded)
    wanted = loaded.spec.sandbox
    bundle = path_of(loaded, wanted.ca_bundle) if wanted.ca_bundle else None
    settings = Settings(
        wanted.backend,
        bundle,
        wanted.build_network,
        (*hidden, store.root),
        install_variables(loaded),
        withhold_credentials=not (trusts_code(loaded) if is_trusted is None else is_trusted),
        owner=owner,
    )
    return open_sandbox(settings, store.objects, store.sandboxes, request)
