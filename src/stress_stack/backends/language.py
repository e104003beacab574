"""A back end as the stages see it, and the back ends that are installed."""

import pkgutil
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points, version
from typing import TYPE_CHECKING, Any, cast

from stress_stack import backends
from stress_stack.backends.other_languages import other_language
from stress_stack.backends.runner_files import runner_files
from stress_stack.domain.errors import SetupError
from stress_stack.domain.files import Files

if TYPE_CHECKING:
    from stress_stack.backends.build_tool import BuildTool
    from stress_stack.backends.fuzzer import Fuzzer
    from stress_stack.backends.linter import Linter
    from stress_stack.backends.test_writer import TestWriter
    from stress_stack.syntax.protocol import InlineTests, Syntax

ENTRY_POINTS = "stress_stack.backends"
_WITH_COMMAND = "+command"


@dataclass(frozen=True)
class TestRunner:
    """The code that runs a tree's tests inside the sandbox, and what it can do."""

    __test__ = False

    package: str
    selects_tests: bool = True
    """It can run only the tests that a request names. Otherwise every run is of the whole suite."""
    covers_each_test: bool = True
    """It can record which lines each test ran."""
    times_each_test: bool = True
    """It can stop one test that hangs. Otherwise the test timeout is for the whole run."""
    records_calls: bool = False
    """It can record the calls that each test makes into the functions that a request names."""

    def files(self) -> Files:
        return runner_files(self.package)


@dataclass(frozen=True)
class Parts:
    """Each part's class or factory, as `module:name`. A part is imported when it is first used."""

    build_tool: str
    syntax: str
    linter: str | None = None
    """Without one, the hygiene stage is unsupported."""
    test_writer: str | None = None
    """Without one, the testgen stage is unsupported."""
    fuzzer: str | None = None
    """Without one, a hunt needs a grammar or a generator, and a command to run."""
    inline_tests: str | None = None
    """Without one, every test is in a test file."""


@dataclass(frozen=True)
class ModuleRules:
    """How one file comes to use another. The search for assertion helpers follows these."""

    needs_import: bool = True
    """A file must be imported to be used. In C, another file can call it with no `#include`."""
    folder_is_module: bool = False
    """Imports name folders, and the files of one folder see each other's names, as in Go."""
    test_frameworks: tuple[str, ...] = ()
    """The first word of each import that shows a file to use a test framework."""
    fixture_files: tuple[str, ...] = ()
    """The names of files whose definitions every test below their folder sees with no import."""


@dataclass(frozen=True)
class Language:
    """One back end. It is plain data, since every command loads all of them for their suffixes."""

    name: str
    suffixes: tuple[str, ...]
    manifests: tuple[str, ...]
    """The names of the files that declare a project."""
    runner: TestRunner
    parts: Parts
    private_name: str = r"_.*(?<!__)"
    """A pattern for the names that are no part of a project's interface."""
    is_slow_to_build: bool = False
    """Compiling takes most of a run, so candidates that cause less of it are preferred."""
    locks_each_commit: bool = False
    """Its build tool needs a lock of the very commit, so commits can't share an environment."""
    made_folders: tuple[str, ...] = ()
    """Globs of the form `FOLDER/ENTRY`, such as `node_modules/*` or `*/CMakeCache.txt`.

    A solver's new folder that has such an entry is a tool's output, and no part of the solution.
    """
    test_names: tuple[str, ...] = ()
    """Globs for files that are compiled with the tests. The test runner removes a solver's own."""
    modules: ModuleRules = field(default_factory=ModuleRules)
    pinned_tools: tuple[str, ...] = ()
    """Packages that are installed with stress-stack, and whose versions its recipes name."""
    test_program: str = ""
    """The program with which a solver runs the tests, if that is not the project's usual one."""

    @property
    def shown_name(self) -> str:
        return shown_name(self.name)

    @cached_property
    def build_tool(self) -> "BuildTool":
        return cast("BuildTool", _make(self.parts.build_tool))

    @cached_property
    def syntax(self) -> "Syntax":
        return cast("Syntax", _make(self.parts.syntax))

    @cached_property
    def linter(self) -> "Linter | None":
        return cast("Linter | None", _make(self.parts.linter))

    @cached_property
    def test_writer(self) -> "TestWriter | None":
        return cast("TestWriter | None", _make(self.parts.test_writer))

    @cached_property
    def fuzzer(self) -> "Fuzzer | None":
        return cast("Fuzzer | None", _make(self.parts.fuzzer))

    @cached_property
    def inline(self) -> "InlineTests | None":
        return cast("InlineTests | None", _make(self.parts.inline_tests))

    @cached_property
    def plugins(self) -> tuple[str, ...]:
        """The back end's package. A step that loads its parts has that code in its key."""
        module = self.parts.build_tool.partition(":")[0]
        return (import_module(module.rpartition(".")[0] or module).__name__,)

    @cached_property
    def tool_versions(self) -> str:
        """The versions of `pinned_tools`, for the key of a lock."""
        return ", ".join(f"{name} {version(name)}" for name in self.pinned_tools)

    def is_private(self, name: str) -> bool:
        return re.fullmatch(self.private_name, name) is not None


def _make(maker: str | None) -> Any:
    return pkgutil.resolve_name(maker)() if maker else None


@cache
def languages() -> dict[str, Language]:
    """The `LANGUAGE` of each folder beside this file, and those that other packages register."""
    folders = (found.name for found in pkgutil.iter_modules(backends.__path__) if found.ispkg)
    packages = (import_module(f"{backends.__name__}.{name}") for name in folders)
    own = [package.LANGUAGE for package in packages if hasattr(package, "LANGUAGE")]
    others = [point.load() for point in entry_points(group=ENTRY_POINTS)]
    return {each.name: each for each in (*own, *others)}


def language(name: str) -> Language:
    if name in languages():
        return languages()[name]
    return _for_command(name)


def with_command(name: str) -> Language:
    """The back end that runs this language's tests with a command from the spec."""
    return _for_command(name + _WITH_COMMAND if name in languages() else name)


def shown_name(name: str) -> str:
    """A back end's language, as users and tasks name it."""
    return name.removesuffix(_WITH_COMMAND)


@cache
def _for_command(name: str) -> Language:
    known = languages().get(shown_name(name)) or other_language(name)
    if known is None:
        raise SetupError(
            f'No back end for the language "{name}" is installed.',
            f"There are: {', '.join(languages())}.",
        )
    return cast("Language", import_module(f"{backends.__name__}.command").for_language(name, known))


def plugins_of(*names: str) -> tuple[str, ...]:
    """`Language.plugins`, for a step that loads several back ends."""
    return tuple(plugin for name in names for plugin in language(name).plugins)


def language_of(path: str) -> Language | None:
    return next((each for each in languages().values() if path.endswith(each.suffixes)), None)
