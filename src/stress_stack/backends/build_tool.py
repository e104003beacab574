"""A build tool: from what a repository declares to an environment in which its tests run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from stress_stack.backends.hosts import DEBIAN_PACKAGE
from stress_stack.domain.errors import SpecError
from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.testing import RunReport
from stress_stack.sandbox.process import Limits, Process, Result, Toolchain
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree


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
class LockContext:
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


class BuildTool(ABC):
    """A back end's `build.py` subclasses this. Only four methods have no default."""

    @abstractmethod
    def layout(self, files: Files, root: str | None = None) -> Layout:
        """`root` is the project's folder, where the spec names one."""

    @abstractmethod
    def detect(self, files: Files, layout: Layout) -> Project:
        """The stages read the facts `test_option`, `test_variable` (NAME=value) and `licence`."""

    @abstractmethod
    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        """That version if one is given, else one that suits the project."""

    @abstractmethod
    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock: ...

    def versions_as_of(self, day: str) -> Sequence[str]:
        """Older toolchains for code of that day, best first. The machine may have none of them."""
        return ()

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        """Requirements that the repository declares somewhere, and that this run lacked."""
        return ()

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        """The project layer for a tree with this layout, which may be an older commit's."""
        return layer

    def rebuild_costs(self, files: Files, layout: Layout) -> Mapping[str, float]:
        """Roughly how many seconds of compiling a change to each source file causes."""
        return {}

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        """Files for the output folder that keep the user's own test runs out of these folders."""
        return {}
