"""What the hygiene stage may know about a language's formatter and linter."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from stress_stack.domain.errors import StressStackError
from stress_stack.domain.files import Layout
from stress_stack.store.trees import Tree

if TYPE_CHECKING:
    from stress_stack.backends.build_tool import Project


type Shell = Callable[[Tree, str, Sequence[str], Mapping[str, str]], Tree]
"""Runs a script on a tree in its sandbox, with arguments and variables, and gives the outputs."""


class UnsupportedError(StressStackError):
    """An optional stage can't work on this repository. The run goes on without it."""


@dataclass(frozen=True)
class Subject:
    """What a linter knows of a tree, beside its files."""

    layout: Layout
    project: "Project"
    toolchain_version: str


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    rule: str
    message: str


@dataclass(frozen=True)
class Revision:
    content: bytes
    fixed: bool
    formatted: bool


@dataclass(frozen=True)
class Proposal:
    findings: tuple[Finding, ...]
    """In the tree as it was given."""
    revisions: dict[str, tuple[Revision, ...]]
    """For each file that would change: the whole change, then lesser ones to fall back on."""
    left_alone: tuple[str, ...]
    """Files and folders that are not the project's own code."""
    notes: tuple[str, ...] = ()
    """Such as a tool that is missing."""


@dataclass(frozen=True)
class Sealed:
    settings: dict[str, bytes]
    """The files with which the tools' plain commands accept the tree. No code is among them."""
    suppressed: tuple[Finding, ...]
    remaining: tuple[Finding, ...]
    """What the plain commands still report."""
    unformatted: tuple[str, ...]
    """The files that the settings keep from the formatter."""


class Linter(Protocol):
    """Touches only a copy of the tree, and runs its code, if at all, through `shell`.

    Settings that can't be followed raise UnsupportedError.
    """

    def tool(self) -> str:
        """Its name and version."""

    def propose(
        self, tree: Tree, subject: Subject, shell: Shell, only: Collection[str] | None = None
    ) -> Proposal:
        """Safe fixes and formatting, by the repository's own settings. No public name is lost."""

    def seal(self, tree: Tree, subject: Subject, shell: Shell) -> Sealed:
        """Suppress, visibly, whatever is still found."""
