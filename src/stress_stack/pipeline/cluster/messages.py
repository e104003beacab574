"""What passes between the caller and a worker. None of it holds a secret."""

from dataclasses import dataclass

from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Digest
from stress_stack.engine.code_digest import code_digest
from stress_stack.sandbox.process import Recipe, Toolchain
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.values import Json


class UnfitWorkerError(SandboxError):
    """This worker can't do the run's steps as the caller would. Another may."""


class LostWorkerError(SandboxError):
    """The worker died, fell silent or forgot the run. If it comes back, it may go on."""


@dataclass(frozen=True)
class Requirements:
    """What a worker must have, to work for one run."""

    request: ToolchainRequest
    toolchain: Toolchain
    index: str | None
    build_network: str | None
    is_trusted: bool
    """Whether the repository's installs may have the worker's credentials."""
    owner: str
    """Names the repository, so that the worker keeps its downloads apart from others'."""


@dataclass(frozen=True)
class Progress:
    text: str


@dataclass(frozen=True)
class Claim:
    """May I run this step? The answer is a ClaimReply."""

    key: str


@dataclass(frozen=True)
class ClaimReply:
    stored: Json = None
    is_busy: bool = False
    """Someone else is running it: ask again."""
    limit: str | None = None
    """Set if the result is provisional."""


@dataclass(frozen=True)
class ClaimResult:
    """It ends a claim. `result` is None if there is nothing to store."""

    key: str
    result: Json = None
    objects: tuple[Digest, ...] = ()
    limit: str | None = None
    """Set if the result is provisional."""


@dataclass(frozen=True)
class FindToolchain:
    """Which toolchain would the caller take for this? The answer may be a SetupError."""

    request: ToolchainRequest


@dataclass(frozen=True)
class Done:
    result: object
    error: Exception | None
    environments: frozenset[Recipe]


type Message = Progress | Claim | ClaimResult | FindToolchain | Done


def build_digest() -> str:
    """Covers all the code that a worker may run. A wheel and a checkout give the same."""
    return code_digest(
        "stress_stack.pipeline.apply", "stress_stack.backends", "stress_stack.runners"
    )
