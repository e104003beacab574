"""Keeps a base image and the toolchain that really runs the tests in step."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from stress_stack.backends.build_tool import BuildTool, Project
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest
from stress_stack.spec.model import Spec

# Python, Go and Rust number a series with two parts, and Node and GCC with one.
_VERSIONED = re.compile(r"(?:[^@]*/)?(?P<name>[^/:@]+):(?P<series>[13]\.\d+|\d+)\b.*")


def toolchain_request(
    build_tool: BuildTool, project: Project | None, spec: Spec
) -> ToolchainRequest:
    """Without Docker, the base image `node:20` asks for this machine's Node 20."""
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


def validating_image(build_tool: BuildTool, recorded: str, version: str) -> str:
    """The image for a task that was validated with `version`, whichever one its record names.

    Earlier releases recorded the image that Docker would have used, also on bubblewrap.
    """
    with suppress(SpecError):
        actual = build_tool.toolchain(None, ".".join(version.split(".")[:2])).image
        is_official = recorded.partition(":")[0] == actual.partition(":")[0]
        if is_official and _series(build_tool, recorded) not in (None, _series(build_tool, actual)):
            return actual
    return recorded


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
