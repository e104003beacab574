"""The interface of a language's test writer, which tries mutants and writes tests for testgen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.domain.symbols import Mutant, Symbol
from stress_stack.store.trees import Tree

TOOLS = "/opt/testgen"
"""Where the writer's scripts are mounted in the sandbox."""


@dataclass(frozen=True)
class TargetSuite:
    """The target's tree and its tests, with the means of running its code."""

    tree: Tree
    layout: Layout
    request: RunRequest
    """How the suite is run."""
    test_files: dict[str, str]
    """The file of each test that passes steadily."""
    run: Callable[[tuple[str, ...], Files], Tree]
    """Runs a command in the sandbox, with these files at TOOLS, and gives its outputs."""


@dataclass(frozen=True)
class FunctionUnderTest:
    symbol: Symbol
    tests: tuple[str, ...]
    """The tests that run any of its lines."""
    mutants: dict[Mutant, tuple[str, ...]]
    """Each mutant, with the tests that run its line."""


class MutantStatus(StrEnum):
    KILLED = "killed"
    MISSED = "missed"
    UNTRIED = "untried"


@dataclass(frozen=True)
class Screening:
    statuses: dict[Mutant, MutantStatus]
    inputs: Digest
    """What the writer learnt about how each function is called, stored in a form of its own."""


@dataclass(frozen=True)
class DraftTest:
    symbol: Symbol
    path: str
    name: str
    """The last word of the test's id. Unique in its file."""
    kills: tuple[Mutant, ...]
    """The mutants that it fails on: at least one, and none that an earlier draft kills."""
    body: str
    """The test itself, in a form of the writer's own."""


class TestWriter(Protocol):
    """Its verdicts may be approximate, since the stage confirms each test with the test runner."""

    def tools(self) -> Files:
        """The scripts to mount at TOOLS."""

    def screen(self, suite: TargetSuite, targets: Sequence[FunctionUnderTest]) -> Screening:
        """Try each mutant on its tests, and record how the targets are called."""

    def draft(
        self, suite: TargetSuite, targets: Sequence[FunctionUnderTest], inputs: Digest
    ) -> list[DraftTest]:
        """Tests that pass on the tree and fail on these mutants.

        Each function's best come first.
        """

    def write(self, suite: TargetSuite, drafts: Sequence[DraftTest]) -> dict[str, bytes]:
        """New files in the repository's style, marked as generated."""
