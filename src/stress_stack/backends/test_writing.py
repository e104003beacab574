"""What the testgen stage may know about trying mutants and writing tests in a language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.symbols import Mutant, Symbol
from stress_stack.domain.testing import RunRequest
from stress_stack.store.trees import Tree

TOOLS = "/opt/testgen"


@dataclass(frozen=True)
class Bench:
    """Where an adapter may run the project's code."""

    tree: Tree
    layout: Layout
    request: RunRequest
    """How the suite is run."""
    homes: dict[str, str]
    """The file of each test that passes steadily."""
    run: Callable[[tuple[str, ...], Files], Tree]
    """Runs a command in the sandbox, with these files at TOOLS, and gives its outputs."""


@dataclass(frozen=True)
class Target:
    symbol: Symbol
    tests: tuple[str, ...]
    """Those that run any of it."""
    mutants: dict[Mutant, tuple[str, ...]]
    """Each with the tests that run its line."""


class Fate(StrEnum):
    KILLED = "killed"
    MISSED = "missed"
    UNTRIED = "untried"


@dataclass(frozen=True)
class Screening:
    fates: dict[Mutant, Fate]
    inputs: Digest
    """What the adapter learnt of how each target is called, in a form of its own."""


@dataclass(frozen=True)
class Draft:
    symbol: Symbol
    path: str
    name: str
    """The last word of the test's id. Unique in its file."""
    kills: tuple[Mutant, ...]
    """Never empty, and none that an earlier draft kills."""
    body: str
    """In a form of the adapter's own."""


class TestWriter(Protocol):
    """Its verdicts may be quick and approximate: the stage confirms what it keeps with the kit."""

    def tools(self) -> Files:
        """What it runs in the sandbox, so that a change to that changes the step's key."""

    def screen(self, bench: Bench, targets: Sequence[Target]) -> Screening:
        """Try each mutant on its tests, and record how the targets are called."""

    def draft(self, bench: Bench, targets: Sequence[Target], inputs: Digest) -> list[Draft]:
        """Tests that pass on the tree and fail on these mutants; for each target, best first."""

    def write(self, bench: Bench, drafts: Sequence[Draft]) -> dict[str, bytes]:
        """New files in the repository's style, marked as generated."""
