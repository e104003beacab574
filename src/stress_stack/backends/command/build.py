"""The build tool for a test command: the language's own where that works, or else `install`."""

import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename

from stress_stack.backends.build_tool import (
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
    TestCommand,
)
from stress_stack.backends.command import PROGRAM, CommandLanguage
from stress_stack.backends.command.install import SET_UP, install
from stress_stack.backends.command.layout import BUILD_FILES, find_layout
from stress_stack.backends.host_toolchains import fingerprint, host_toolchain
from stress_stack.backends.licences import licence_facts
from stress_stack.backends.other_languages import OtherLanguage, other_language
from stress_stack.backends.recipes import image_tools, line_list
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.sandbox.process import TREE
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest
from stress_stack.store.trees import Edit, Entry, Mode, Tree

# It has the Python that the test runner needs, and compilers, make and git.
_IMAGE = "python:3.12-bookworm"
_BORROWED = "borrowed"
_PROGRAM = """\
#!/bin/sh
# Usage: {program} [COMMAND...]
# Runs the project's tests, or else that command with what the tests would have.
tree=${{TEST_TREE:-{tree}}}
{set_up}cd "$tree"/{folder} || exit
[ $# != 0 ] || set -- sh -c {command}
# A Node project's layer has this, which gives the tree its packages.
exec $(command -v with-modules) "$@"
"""


class CommandBuild(BuildTool):
    def __init__(self, language: CommandLanguage) -> None:
        self._language = language
        self._base = language.base.build_tool if language.base else None
        self._other = other_language(language.name) or OtherLanguage(language.suffixes)

    def layout(self, files: Files, root: str | None = None) -> Layout:
        language = self._language
        found = find_layout(files, root or "", language.suffixes, language.manifests)
        with suppress(InputError):
            own = self._base.layout(files, root) if self._base else found
            found = own if own.test_folders or own.test_files else found
        # The command finds the tests. The test runner looks in these places for their code.
        return replace(
            found,
            suite_paths=found.test_folders + found.test_files,
            runner_names=tuple(dict.fromkeys(found.runner_names + BUILD_FILES)),
        )

    def detect(self, files: Files, layout: Layout) -> Project:
        if self._base:
            with suppress(InputError):
                own = self._base.detect(files, layout)
                of_its_runner = (CommonFact.TEST_OPTION, CommonFact.OBSTACLE)
                facts = tuple(fact for fact in own.facts if fact.name not in of_its_runner)
                return Project(self._language.name, own.name, facts, is_borrowed=True)
        name = basename(layout.root) or "project"
        return Project(self._language.name, name, tuple(licence_facts(files, layout.root)))

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        if self._base:
            return self._base.toolchain(project, version or None)
        if version:
            raise SpecError(
                f"stages.deps.toolchain needs a back end, and {self._language.name} has none.",
                f"Name the program and its version in stages.deps.programs, as in "
                f"{self._other.program or 'ruby'}={version}.",
            )
        return ToolchainRequest(_IMAGE, partial(_system, self._other.program), is_image_fixed=True)

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        command = request.command
        if command is None:
            raise SpecError(f"{self._language.shown_name} needs stages.container.command.")
        if self._base and project.is_borrowed and not command.install:
            lock = self._base.lock(context, tree, layout, project, request)
            layer = {**_program(context, command, layout, ""), _BORROWED: b""}
            return replace(
                lock, project_layer=Tree(context.objects, lock.project_layer).edit(layer).digest
            )
        if request.extra:
            raise SpecError(
                "stages.deps.extra is for a back end's own installer, which is not used here.",
                "Install them in stages.deps.install.",
            )
        wanted = () if request.programs else filter(None, [self._other.package])
        tools = image_tools(request.system_packages, wanted)
        recipe, notes = install(context, tree, layout, command, tools)
        tagged = re.search(r":(\d+(?:\.\d+)*)[^:/]*$", context.toolchain.image.partition("@")[0])
        return Lock(
            recipe=recipe.digest,
            project_layer=context.tree(_program(context, command, layout, SET_UP)).digest,
            toolchain_version=tagged[1] if tagged and self._base else "",
            packages=len(request.programs),
            notes=notes,
        )

    def versions_as_of(self, day: str) -> Sequence[str]:
        return self._base.versions_as_of(day) if self._base else ()

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        return self._base.fit_layer(layer, layout) if self._base and _BORROWED in layer else layer

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return self._base.exclusion_files(folders) if self._base else {}


def _program(
    context: LockContext, command: TestCommand, layout: Layout, set_up: str
) -> dict[str, Edit]:
    """The project layer's files. A solver and the test runner start the same program."""
    text = _PROGRAM.format(
        program=PROGRAM,
        tree=TREE,
        set_up=set_up,
        folder=shlex.quote(layout.root),
        command=shlex.quote(command.run),
    )
    return {
        f"bin/{PROGRAM}": Entry(Mode.EXECUTABLE, context.objects.put(text.encode())),
        "results": line_list(command.results),
    }


def _system(program: str) -> HostToolchain:
    """The system's own programs, which every sandbox on bubblewrap has."""
    found = shutil.which(program, path="/usr/bin:/bin") if program else None
    build = Path(found).read_bytes() if found else b""
    return host_toolchain(fingerprint("system", program or "any", build), (), (), image=_IMAGE)
