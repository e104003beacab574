"""The interface of a build tool: from what a repository declares to an environment for its tests.

A back end's `build.py` subclasses `BuildTool`. These modules hold what build tools have in common:
`config_files` and `ci` to read a repository, `licences`, `host_toolchains` and `recipes`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stress_stack.backends.recipes import DEBIAN_PACKAGE
from stress_stack.domain.errors import SpecError
from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import Ending, Limits, Process, Recipe, Result, Toolchain
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree

SCRIPTS = "/opt/scripts"
"""Where `LockContext.run_tool` mounts a back end's scripts."""


class CommonFact(StrEnum):
    """The names of the facts that mean the same in every language. A back end adds its own."""

    NAME = "name"
    LICENCE = "licence"
    """An SPDX id where one can be recognised. Tasks record it."""
    SYSTEM_PACKAGE = "system_package"
    """A Debian package that the tests may need."""
    TEST_OPTION = "test_option"
    """An argument that every test run gives the test framework."""
    TEST_VARIABLE = "test_variable"
    """`NAME=value`, which every test run has in its environment."""
    PROBLEM = "problem"
    """Something that the user should be told, as a sentence with no full stop."""
    OBSTACLE = "obstacle"
    """Why the tests can't be run at all, as a clause. Another project is then preferred."""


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
    is_borrowed: bool = False
    """The back end for a test command has it from the language's own, which can then lock it."""

    def values(self, name: str) -> list[str]:
        return [fact.value for fact in self.facts if fact.name == name]

    @property
    def problems(self) -> list[str]:
        return [f"{problem}." for problem in self.values(CommonFact.PROBLEM)]


@dataclass(frozen=True)
class TestCommand:
    """How to run tests that no back end's test runner does. The commands are for a shell."""

    __test__ = False

    run: str
    results: tuple[str, ...]
    """Globs for the JUnit XML or TAP files that it writes, from the project's folder."""
    install: str | None = None
    programs: tuple[str, ...] = ()
    """The packages of conda-forge that a command which was detected needs."""


@dataclass(frozen=True)
class ToolRun:
    """How one command of a build tool went."""

    ok: bool
    ending: Ending
    log: str
    outputs: Tree


@dataclass(frozen=True)
class LockContext:
    """The sandbox and the store, which a build tool uses while it locks a project."""

    objects: Objects
    toolchain: Toolchain
    limits: Limits
    run: Callable[[Process], Result]
    complete: Callable[[Tree], Tree] = lambda recipe: recipe
    """Adds to a recipe what the spec puts into every environment."""

    def tree(self, files: Mapping[str, Edit]) -> Tree:
        return Tree.of(self.objects, files)

    def run_tool(
        self,
        description: str,
        argv: Sequence[str],
        tree: Tree,
        recipe: Mapping[str, Edit] | Tree,
        *,
        scripts: Files | None = None,
        installs: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> ToolRun:
        """Run a command on `tree`, in the environment that the files of `recipe` build.

        `scripts` are mounted at SCRIPTS. The command has the network only if it `installs`.
        """
        files = recipe if isinstance(recipe, Tree) else self.tree(recipe)
        result = self.run(
            Process(
                description,
                tuple(argv),
                Recipe(self.toolchain, self.complete(files).digest),
                tree.digest,
                mounts=((SCRIPTS, self.tree(scripts).digest),) if scripts else (),
                variables=tuple(sorted((variables or {}).items())),
                installs=installs,
                limits=self.limits,
            )
        )
        log = decode(self.objects.get(result.log))
        return ToolRun(result.ok, result.ending, log, Tree(self.objects, result.outputs))


@dataclass(frozen=True)
class LockRequest:
    version: str
    """The project's version by its git tags, which the tree does not have; "" if it has no tag."""
    extra: tuple[str, ...] = ()
    """Requirements to add to those that were detected."""
    system_packages: tuple[str, ...] = ()
    """Debian packages to add to an image. With a host toolchain they must be installed already."""
    as_of: str | None = None
    """A day, such as 2019-04-01. Leave out releases published after it, as far as that works."""
    index: str | None = None
    """The private package index. Installers get it from the sandbox; here it only keys the lock."""
    programs: tuple[str, ...] = ()
    """Packages of conda-forge. They are added to each recipe, so a build tool need do nothing."""
    command: TestCommand | None = None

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


def working_text(path: Path) -> str:
    """A file of the user's checkout. Empty for a link, which a stranger may have planted."""
    return decode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


class BuildTool(ABC):
    """Only the first four methods must be implemented."""

    locks_by_date = True
    """Whether `LockRequest.as_of` can change a lock. Otherwise no second lock is tried with it."""

    @abstractmethod
    def layout(self, files: Files, root: str | None = None) -> Layout:
        """Tell the tree's code from its tests, and from the files that steer the test framework.

        `root` is the project's folder, if the spec names one. This is called on every commit that
        is mined, so it must be quick. Generated code and assertion helpers are found afterwards.
        """

    @abstractmethod
    def detect(self, files: Files, layout: Layout) -> Project:
        """Read the project's declarations, running nothing.

        The stages use the `CommonFact` ones.
        """

    @abstractmethod
    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        """The toolchain of that version if one is given, or else one that suits the project."""

    @abstractmethod
    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        """Pin what the tests need. A failure of the network must raise DownloadError."""

    def versions_as_of(self, day: str) -> Sequence[str]:
        """Older toolchain versions that suit code of that day, best first.

        None may be installed.
        """
        return ()

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        """The requirements that this run lacked, if the repository declares them somewhere."""
        return ()

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        """Adapt the project layer to a tree with another layout, such as an older commit's."""
        return layer

    def rebuild_costs(self, files: Files, layout: Layout) -> Mapping[str, float]:
        """Roughly how many seconds of compiling a change to each source file causes."""
        return {}

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        """Files for the output folder that keep the user's own test runs out of these folders."""
        return {}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        """The usual lint and test commands for a working folder, for `setup` to try on the host.

        `virtualenv` is the path from there to the checkout's Python environment, if it has one.
        """
        return ()
