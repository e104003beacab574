"""Where a hunt runs, and how the target is built there.

It is the repository's locked environment or, if the project can't be locked, its bare toolchain.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from importlib.resources import files
from posixpath import join, normpath, relpath

from stress_stack.backends.build_tool import Project
from stress_stack.backends.fuzzer import (
    BUILD_FILES,
    Fuzzer,
)
from stress_stack.backends.recipes import image_tools
from stress_stack.domain.errors import BuildError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.environment.deps import LockOnce, PinPrograms, RunSettings, lock_request
from stress_stack.environment.job import limits_of
from stress_stack.environment.private_package_index import index_of
from stress_stack.environment.run_tests import TestEnvironment, log_tail
from stress_stack.environment.sandboxes import sandbox_for, toolchain_request
from stress_stack.environment.target import TargetCommit
from stress_stack.hunt.hunted_call import CallSetUp, HuntedCall
from stress_stack.hunt.project import detect_project, with_variants
from stress_stack.sandbox.process import PROJECT, TREE, Ending, Process, Recipe, Toolchain
from stress_stack.sandbox.programs import with_programs
from stress_stack.spec.hunt_keys import Command, HuntKeys
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.git import git_line
from stress_stack.store.trees import Edit, Entry, Tree, read_file

_SCRIPTS = "/opt/hunt"
_START = (
    f"import sys; sys.path[0] = '{_SCRIPTS}'; from _hunt.server import main; sys.exit(main(%r))"
)
_A_YEAR = 365 * 86400
_VARIABLES = {
    # LeakSanitizer needs ptrace, which a container may refuse.
    "ASAN_OPTIONS": "detect_leaks=0:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "RUST_BACKTRACE": "1",
}


@dataclass(frozen=True)
class BuildTarget(Step[Digest]):
    """Its result is a tree that holds what the build left, under `tree/` and `tmp/`."""

    kind = "hunt-build"

    process: Process

    def run(self, context: Context) -> Digest:
        result = context.run(self.process)
        if not result.ok:
            how = "failed" if result.ending is Ending.EXITED else result.ending.value
            raise BuildError(
                f"{self.process.description} {how}:\n{log_tail(context.objects, result.log, 20)}",
                "It sees the commit, with no network. For a package, set stages.deps.extra or "
                "stages.deps.system_packages.",
            )
        return result.outputs


class HuntEnvironment:
    def __init__(
        self,
        loaded: LoadedSpec,
        source: TargetCommit,
        hunt: HuntKeys,
        pool: Executor,
        watcher: Watcher,
    ) -> None:
        self.source = source
        self.objects = source.store.objects
        self.folder = source.choices.project or ""
        """The folder in which commands run, from the repository's root."""
        self._loaded = loaded
        self.language, self.layout, project = detect_project(loaded, source, hunt)
        request = toolchain_request(self.language.build_tool, project, loaded.spec)
        root = source.repository.root
        self.sandbox, toolchain = sandbox_for(loaded, source.store, request, str(root), (root,))
        session = Session(source.store, self.sandbox, source.repository, pool, 1, watcher)
        self.context = Context(session, "hunt", "hunt")
        self.is_locked = project is not None
        has_call = any(each.call for each in with_variants(hunt))
        fuzzer = self.language.fuzzer if has_call else None
        self.context.say("locking and installing the environment")
        self._recipe, self._layer = self._recipe_and_layer(toolchain, project, fuzzer)
        self.sandbox.build(self._recipe)
        self.call: HuntedCall | None = None
        if fuzzer:
            tests = self._test_environment(project)
            self.call = HuntedCall(fuzzer, hunt, source.tree, self.context, tests, self.is_locked)
        variants = with_variants(hunt)
        named = self.named_in((*w.build, *w.run, *w.compare, w.call or "") for w in variants)
        self.uncommitted = {path: e for path, e in named.items() if path not in source.tree.entries}

    def checkout_files(self, is_wanted: Callable[[str], bool]) -> dict[str, Entry]:
        """As they are in the checkout, less ignored ones."""
        repository = self.source.repository
        if repository.is_bare:
            return {path: e for path, e in self.source.tree.entries.items() if is_wanted(path)}
        known = git_line(repository.root, "ls-files", "-z", "-co", "--exclude-standard") or ""
        paths = filter(is_wanted, filter(None, known.split("\0")))
        found = {path: read_file(repository.root / path) for path in paths}
        return {path: Entry(f[0], self.objects.put(f[1])) for path, f in sorted(found.items()) if f}

    def named_in(self, commands: Iterable[Command]) -> dict[str, Entry]:
        """The files of the checkout that these commands name."""
        words = {
            word for command in commands for word in re.findall(r"[\w./+@-]+", " ".join(command))
        }
        words |= {f"{word.replace('.', '/')}.py" for word in words}
        paths = {normpath(join(self.folder, word)) for word in words}
        return self.checkout_files(paths.__contains__)

    def built(self, commit: str, hunt: HuntKeys, label: str, more: Mapping[str, Edit]) -> Process:
        """Build `commit` with `more` laid over it, and return the process that serves it.

        Raises BuildError if it does not build.
        """
        with self.source.repository.importer(self.objects) as tree_of:
            tree = tree_of(commit)
        absent = {path: e for path, e in self.uncommitted.items() if path not in tree.entries}
        tree = tree.edit({**self._layer.folder("tree").entries, **absent, **more})
        called = self.call.set_up(tree, hunt) if self.call and hunt.call else CallSetUp()
        tree, spec = tree.edit(called.edits), self._loaded.spec
        scripts = self._scripts(hunt, called)
        build = Process(
            f"The preflight build of {label}",
            ("python3", "-c", _START % "build"),
            self._recipe,
            tree.digest,
            ((PROJECT, self._layer.digest), (_SCRIPTS, scripts), *called.mounts),
            tuple({**_VARIABLES, **spec.stages.container.variables, **hunt.variables}.items()),
            limits=limits_of(spec),
        )
        self.context.say(f"building {label}")
        made = Tree(self.objects, self.context.get(BuildTarget(build)))
        return replace(
            build,
            description=f"hunt {label}",
            argv=("python3", "-c", _START % "serve"),
            tree=tree.edit(made.folder("tree").entries).digest,
            mounts=(*build.mounts, ("/opt/built", made.folder("tmp").digest)),
            limits=replace(build.limits, seconds=_A_YEAR),
        )

    def _scripts(self, hunt: HuntKeys, called: CallSetUp) -> Digest:
        settings = {
            "folder": join(TREE, self.folder),
            "name": input_name(hunt),
            **{key: shell_line(getattr(hunt, key)) for key in ("build", "run", "compare")},
            **dict.fromkeys(("call", "engine", "engine_build")),
            "arguments": dict(hunt.arguments),
            "round_trip": hunt.round_trip,
            **called.settings,
        }
        found = (f for f in files("stress_stack.hunt.scripts").iterdir() if f.name.endswith(".py"))
        content = {f"_hunt/{file.name}": file.read_bytes() for file in found}
        content |= {relpath(join(BUILD_FILES, n), _SCRIPTS): t for n, t in called.files.items()}
        content["settings.json"] = json.dumps(settings).encode()
        return Tree.of(self.objects, content).digest

    def _test_environment(self, project: Project | None) -> TestEnvironment:
        spec, runner = self._loaded.spec, Tree.of(self.objects, self.language.runner.files())
        parts = (self._recipe, self._layer.digest, runner.digest, self.layout, limits_of(spec))
        environment = TestEnvironment(self.language.name, *parts)
        return RunSettings.of(spec).applied(environment, project) if project else environment

    def _recipe_and_layer(
        self, toolchain: Toolchain, project: Project | None, fuzzer: Fuzzer | None
    ) -> tuple[Recipe, Tree]:
        source, spec = self.source, self._loaded.spec
        request = lock_request(spec, source.base.version, index_of(self._loaded))
        if fuzzer:
            packages = request.system_packages + fuzzer.system_packages
            programs = request.programs + fuzzer.programs
            request = replace(request, system_packages=packages, programs=programs)
        if project is None:
            tools = image_tools(request.system_packages, ("make", *request.extra)).encode()
            recipe = Tree.of(self.objects, {"tools.sh": tools, "install.sh": b""})
            if specs := request.programs:
                pins = self.context.get(PinPrograms(specs, toolchain.platform))
                recipe = with_programs(recipe, specs, pins)
            return Recipe(toolchain, recipe.digest), Tree.of(self.objects, {})
        locked = (source.tree.digest, self.layout, project, toolchain)
        step = LockOnce(*locked, request, limits_of(spec), self.language.tool_versions)
        lock = self.context.get(step)
        return Recipe(toolchain, lock.recipe), Tree(self.objects, lock.project_layer)


def shell_line(command: Command) -> str:
    return command[0] if len(command) == 1 else shlex.join(command)


def input_name(hunt: HuntKeys) -> str:
    return f"input{hunt.suffix or ''}"
