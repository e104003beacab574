"""All that a stage may know about a language."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from stress_stack.domain.errors import SpecError
from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.symbols import Cases, Check, Example, Graph, Mutant, Symbol, Vocabulary
from stress_stack.domain.testing import RunReport
from stress_stack.languages.hosts import DEBIAN_PACKAGE
from stress_stack.languages.linting import Linter
from stress_stack.languages.test_writing import TestWriter
from stress_stack.sandbox.process import Limits, Process, Result, Toolchain
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree


@dataclass(frozen=True)
class Scaffold:
    """Empty definitions that let a change's tests load before the change is made."""

    edits: dict[str, bytes]
    symbols: tuple[Symbol, ...]
    """What was declared, as the change itself defines it."""


class Syntax(Protocol):
    """Reading and editing source text. Nothing here runs it.

    An edit leaves every other byte as it was. Text that does not parse is no error: it has fewer
    symbols, and no mutants.
    """

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        """Classes, functions and methods in source order; not those local to a function."""

    def graph(self, files: Files, layout: Layout) -> Graph: ...

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        """The lines that hold code: not blank, a comment, documentation or an import."""

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        """Whether two versions differ only in layout, comments, documentation or type hints."""

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary: ...

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        """Those of the test that holds `line`, in order."""

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        """The statements of one test at `lines`."""

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        """Replace a body by one that fails when called. Signature and documentation stay."""

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        """The file with all of these bodies doing no work, once for each way, by description."""

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        """Small faults on these lines, each of which still compiles."""

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        """Declare in `before` the new public names that the files `tests` of `after` import."""

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        """Another correct solution, as edits to `after`; empty if there is nothing to vary.

        What changed in the source files `paths` is reformatted, and its locals and new private
        names are renamed. Every line keeps its number.
        """


@dataclass(frozen=True)
class InlinePart:
    """Whole lines of a source file that are tests, or that only tests use."""

    start: int
    end: int
    example: str = ""
    """Its code, if it is an example in documentation."""

    @property
    def lines(self) -> range:
        return range(self.start, self.end + 1)


class InlineTests(Protocol):
    """For a language whose tests may sit inside its source files.

    The stages keep these parts out of every fix. For each source file, a verifier lays what
    `carried` gives at `INLINE_TESTS/<path>.json`. The kit then runs those tests in place of the
    file's own, and reports their lines as they were in the file that they were carried from.
    """

    def parts(self, source: bytes) -> tuple[InlinePart, ...]: ...

    def carried(self, source: bytes) -> bytes:
        """The file's tests, and none of its other code."""

    def graft(self, code: bytes, tests: bytes) -> bytes:
        """The file `code`, with the tests of the file `tests`. Its documentation stays."""


@dataclass(frozen=True)
class Fact:
    """One thing that detection found, and the file that said so."""

    name: str
    value: str
    origin: str


@dataclass(frozen=True)
class Project:
    """What a repository says about itself, read without running any of it."""

    language: str
    name: str
    facts: tuple[Fact, ...]

    def values(self, name: str) -> list[str]:
        return [fact.value for fact in self.facts if fact.name == name]


@dataclass(frozen=True)
class Workshop:
    """Where an adapter may run things while it locks a project."""

    objects: Objects
    toolchain: Toolchain
    limits: Limits
    run: Callable[[Process], Result]


@dataclass(frozen=True)
class LockRequest:
    version: str
    """The project's own by its git tags, which the tree does not have; "" if it has no tag."""
    extra: tuple[str, ...] = ()
    """More requirements, beside those that were detected."""
    system_packages: tuple[str, ...] = ()
    """More Debian packages for an image. A host toolchain must already have them."""
    as_of: str | None = None
    """A day, such as 2019-04-01. Leave out what was published later, where that can work."""
    index: str | None = None
    """The private index that installs are set up to search. Another may give another lock."""

    def __post_init__(self) -> None:
        for name in self.system_packages:
            if not DEBIAN_PACKAGE.fullmatch(name):
                raise SpecError(
                    f"stages.deps.system_packages has {name!r}, "
                    "which is not a Debian package's name.",
                    'Write one name in each entry, such as "libpq-dev".',
                )


@dataclass(frozen=True)
class Lock:
    recipe: Digest
    """The files of the environment's recipe: pinned dependencies, and none of the project."""
    project_layer: Digest
    """What installing the project would add. Its `tree/` is laid over the tree for each run."""
    toolchain_version: str
    packages: int
    notes: tuple[str, ...] = ()


class Ecosystem(Protocol):
    """From a repository's own declarations to an environment in which its tests run."""

    def layout(self, files: Files, root: str | None = None) -> Layout:
        """`root` is the project's folder, where the spec names one."""

    def detect(self, files: Files, layout: Layout) -> Project:
        """The stages read the facts `test_option`, `test_variable` (NAME=value) and `licence`."""

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        """That version if one is given, else one that suits the project."""

    def versions_as_of(self, day: str) -> Sequence[str]:
        """Older toolchains for code of that day, best first. The machine may have none of them."""

    def lock(
        self, workshop: Workshop, tree: Tree, layout: Layout, project: Project, request: LockRequest
    ) -> Lock: ...

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        """Requirements that the repository declares somewhere, and that this run lacked."""

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        """The project layer for a tree with this layout, which may be an older commit's."""

    def kit(self) -> Files:
        """The test runner: `run.sh` and what it needs. docs/grading.md has its contract."""

    def fence(self, folders: Sequence[str]) -> Files:
        """Files for the output folder that keep the user's own test runs out of these folders."""


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple[str, ...]
    syntax: Syntax
    ecosystem: Ecosystem
    private_name: str = r"_.*(?<!__)"
    """A pattern for the names that are no part of a project's interface."""
    linter: Linter | None = None
    """Without one, the hygiene stage is unsupported."""
    test_writer: TestWriter | None = None
    """Without one, the testgen stage is unsupported."""
    manifests: tuple[str, ...] = ()
    """The names of files that declare a project in it."""
    inline: InlineTests | None = None
    """Without one, every test has a file of its own."""
    rebuild_cost: Callable[[Files, Layout], Mapping[str, float]] | None = None
    """Roughly how many seconds of compiling a change to each source file causes."""
    locks_each_commit: bool = False
    """Its tools build only with what a commit declares, so no other commit's era will do."""
    made_folders: tuple[str, ...] = ()
    """`FOLDER/ENTRY` globs of two names. A solver's new folder that has such an entry is a tool's
    output, and no part of the solution: `node_modules/*`, `*/CMakeCache.txt`."""
    test_names: tuple[str, ...] = ()
    """Globs for files that would be compiled with the tests. Its kit removes a solver's own."""
    pinned_tools: tuple[str, ...] = ()
    """Packages that are installed with stress-stack, and whose versions its recipes name."""

    def is_private(self, name: str) -> bool:
        return re.fullmatch(self.private_name, name) is not None
