"""From a spec to the toolchain and the sandbox that run its tests on this machine."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import BuildTool, Project
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.environment.private_package_index import install_variables, require_own_index
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import Toolchain
from stress_stack.sandbox.protocol import HostToolchain, Sandbox, SandboxSettings, ToolchainRequest
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.paths import path_of
from stress_stack.spec.top_level_keys import Spec
from stress_stack.spec.trust import require_trust, trusts_code
from stress_stack.store.store import Store

# A repository's own spec may set these only once it is trusted.
_NEED_TRUST = (
    "sandbox.backend",
    "sandbox.build_network",
    "sandbox.ca_bundle",
    "stages.container.base_image",
)
# Python, Go and Rust number a series with two parts, and Node and GCC with one.
_VERSIONED = re.compile(r"(?:[^@]*/)?(?P<name>[^/:@]+):(?P<series>[13]\.\d+|\d+)\b.*")


def sandbox_for(
    loaded: LoadedSpec,
    store: Store,
    request: ToolchainRequest,
    owner: str,
    hidden: tuple[Path, ...] = (),
    is_trusted: bool | None = None,
) -> tuple[Sandbox, Toolchain]:
    """`owner` is the path of the repository, or of the tasks, whose code will run.

    `hidden` and the store are never visible inside, wherever they lie. A cluster's worker passes
    `is_trusted`, since only its caller knows whether the repository is.
    """
    require_trust(loaded, *_NEED_TRUST)
    if is_trusted is None:
        require_own_index(loaded)
    wanted = loaded.spec.sandbox
    bundle = path_of(loaded, wanted.ca_bundle) if wanted.ca_bundle else None
    settings = SandboxSettings(
        wanted.backend,
        bundle,
        wanted.build_network,
        (*hidden, store.root),
        install_variables(loaded),
        withhold_credentials=not (trusts_code(loaded) if is_trusted is None else is_trusted),
        owner=owner,
    )
    return open_sandbox(settings, store.objects, store.sandboxes, request)


def toolchain_request(
    build_tool: BuildTool, project: Project | None, spec: Spec
) -> ToolchainRequest:
    """Keeps the toolchain in step with the base image: without Docker, the image `node:20` asks for
    this machine's Node 20.
    """
    version, image = spec.stages.deps.toolchain, spec.stages.container.base_image
    request = build_tool.toolchain(project, version)
    if image is None:
        return request
    if series := _series(build_tool, image):
        if version is None:
            request = build_tool.toolchain(project, series)
        elif _series(build_tool, request.image) != series:
            request = replace(request, find_on_host=partial(_refuse, version, image))
    return request.on(image)


def _series(build_tool: BuildTool, image: str) -> str | None:
    """If `image` is the language's official one or a mirror's copy, the series in its tag."""
    if found := _VERSIONED.fullmatch(image):
        with suppress(SpecError):
            if build_tool.toolchain(None, found["series"]).image.startswith(f"{found['name']}:"):
                return found["series"]
    return None


def _refuse(version: str, image: str) -> HostToolchain:
    raise SetupError(
        f"Tasks would be validated with {version}, and exported on the image {image}.",
        "Make stages.deps.toolchain and stages.container.base_image agree, or remove one.",
    )
