"""Which Rust a project gets."""

import re
from functools import partial

from stress_stack.backends.build_tool import Project
from stress_stack.backends.rust.detection import LEAST, PINNED
from stress_stack.backends.rust.host import (
    NIGHTLY_IMAGE,
    OLDEST_MINOR,
    Wish,
    find_rust,
    image_of,
)
from stress_stack.domain.errors import SpecError
from stress_stack.sandbox.protocol import ToolchainRequest

_PREFERRED_MINOR = 95
_RELEASE = re.compile(r"1\.(\d{1,4})(\.\d+)?")


def toolchain_request(project: Project | None, version: str | None) -> ToolchainRequest:
    if version is None:
        return _suitable(project or Project("rust", "", ()))
    if version == "nightly":
        return ToolchainRequest(NIGHTLY_IMAGE, partial(find_rust, Wish(nightly=True)))
    given = _RELEASE.fullmatch(version)
    if not given or int(given[1]) < OLDEST_MINOR:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not Rust 1.{OLDEST_MINOR} or later.",
            f'Give a version such as "1.{_PREFERRED_MINOR}", or "nightly".',
        )
    return ToolchainRequest(image_of(version), partial(find_rust, Wish(version, is_exact=True)))


def _suitable(project: Project) -> ToolchainRequest:
    """A later stable Rust compiles what an earlier one did, so a pin is only a preference."""
    pin = "".join(project.values(PINNED))
    if pin.startswith("nightly"):
        return toolchain_request(project, "nightly")
    stated = (_RELEASE.match(version) for version in (*project.values(LEAST), pin))
    least = max([OLDEST_MINOR, *(int(found[1]) for found in stated if found)])
    pinned = _RELEASE.match(pin)
    version = pinned[0] if pinned and int(pinned[1]) >= least else ""
    image = image_of(version or f"1.{max(least, _PREFERRED_MINOR)}")
    return ToolchainRequest(image, partial(find_rust, Wish(version, least=least)))
