"""Environments for old commits. An era is half a year, and is locked as of its last day."""

from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.backends.build_tool import LockRequest
from stress_stack.backends.language import language
from stress_stack.domain.errors import BuildError, DownloadError, InputError, SetupError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.deps import LockedEnvironment, ResolveDependencies, RunSettings
from stress_stack.environment.detection import LayoutChoices
from stress_stack.sandbox.process import Limits, Toolchain
from stress_stack.store.trees import Tree


@dataclass(frozen=True)
class Era:
    tree: Digest
    """The tree of its last commit, whose declarations stand for all its commits."""
    end: str
    version: str
    """The project's version at that commit."""


@dataclass(frozen=True)
class EraEnvironment:
    environment: LockedEnvironment | None
    problem: str = ""


def era_end(day: str) -> str:
    return day[:4] + ("-06-30" if day[5:7] <= "06" else "-12-31")


@dataclass(frozen=True)
class EraSettings:
    """What an era's environment takes over from the base tree's."""

    language: str
    choices: LayoutChoices
    toolchain: Toolchain
    is_toolchain_fixed: bool
    """Whether the spec names the toolchain. If so, no older one is looked for."""
    runner: Digest
    request: LockRequest
    settings: RunSettings
    limits: Limits
    tool_versions: str

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.language).plugins

    def environment(self, context: Context, era: Era) -> EraEnvironment:
        build_tool = language(self.language).build_tool
        tree = Tree(context.objects, era.tree)
        try:
            layout = self.choices.layout(build_tool, tree)
            project = build_tool.detect(tree, layout)
        except InputError as error:  # The project may have had another build tool then.
            return _no_environment(error)
        toolchain = self.toolchain
        # The last resort is what the project asked for then, which may be older than today's.
        for version in (
            () if self.is_toolchain_fixed else (*build_tool.versions_as_of(era.end), None)
        ):
            with suppress(SetupError, InputError):
                toolchain = context.sandbox.toolchain(build_tool.toolchain(project, version))
                break
        request = replace(self.request, version=era.version, as_of=era.end)
        resolution = ResolveDependencies(
            tree.digest,
            layout,
            project,
            toolchain,
            self.runner,
            request,
            self.settings,
            self.limits,
            self.tool_versions,
        )
        return context.get(LockEra(resolution))


@dataclass(frozen=True)
class LockEra(Step[EraEnvironment]):
    """An era that can't be locked is a result too, so that it is tried only once."""

    kind = "era"

    resolution: ResolveDependencies

    def run(self, context: Context) -> EraEnvironment:
        try:
            return EraEnvironment(context.get(self.resolution))
        except DownloadError:
            raise
        except (BuildError, InputError) as error:
            return _no_environment(error)


def _no_environment(error: BuildError | InputError) -> EraEnvironment:
    return EraEnvironment(None, " ".join(error.cause.split())[:300])
