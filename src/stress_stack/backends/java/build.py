"""The build tool for Java: ask Maven or Gradle how each module is built, and pin every jar."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from stress_stack.backends.build_tool import (
    SCRIPTS,
    BuildTool,
    Lock,
    LockContext,
    LockRequest,
    Project,
)
from stress_stack.backends.java import LANGUAGE
from stress_stack.backends.java.detection import JavaFact, detect_project
from stress_stack.backends.java.layout import find_layout
from stress_stack.backends.java.toolchain import JavaToolchain
from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.sandbox.process import PROJECT
from stress_stack.sandbox.process_setup import BUILD_LIMITS
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Entry, Mode, Tree

_COORDINATES = re.compile(r"[\w.-]+(:[\w.+-]+){2,3}", re.ASCII)
_RUNNER = "stress_stack.backends.java.runner"
_RESOLVE = f'cd {SCRIPTS} && exec python3 -B -m installer.resolve "$@"'
_INSTALL = b'#!/bin/sh\nset -eu\ncd "$(dirname "$0")"\npython3 -B -m installer.install\n'
_RUN_TESTS = f'#!/bin/sh\nexec python3 -I -S -B {PROJECT}/runner/start.py by_hand.main "$@"\n'
_MARK_IMAGE = 'touch "$(dirname "$0")/in-image"\n'
# The test runner shifts the clock with a small C library.
_COMPILER = ("gcc", "libc6-dev")


class JavaBuild(BuildTool):
    locks_by_date = False

    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        return detect_project(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        chosen = JavaToolchain.choose(project or Project("java", "", ()), version)
        return ToolchainRequest(chosen.image, chosen.find_on_host)

    def versions_as_of(self, day: str) -> Sequence[str]:
        return ("8",) if day < "2019" else ("11",) if day < "2022" else ()

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        for entry in request.extra:
            if not _COORDINATES.fullmatch(entry):
                raise SpecError(
                    f"stages.deps.extra has {entry!r}, which is not a jar's coordinates.",
                    'Write one in each entry, such as "org.assertj:assertj-core:3.27.3".',
                )
        (tool,) = project.values(JavaFact.BUILD_TOOL)
        given = json.dumps([tool, layout.root, layout.import_roots, request.extra])
        run = replace(context, limits=BUILD_LIMITS).run_tool(
            f"ask {tool} how the project is built",
            ("sh", "-c", _RESOLVE, "sh", given),
            tree,
            bare_recipe(image_tools()),
            scripts=_installer(),
            installs=True,
        )
        if not run.ok:
            raise _failure(tool, run.outputs.get("failure", b"").decode() or run.log[-1500:])
        found = json.loads(run.outputs["resolution.json"])
        recipe = {
            **_installer(),
            "tools.sh": f"{image_tools(request.system_packages, _COMPILER)}{_MARK_IMAGE}".encode(),
            "install.sh": _INSTALL,
            "jars.json": run.outputs["jars.json"],
        }
        launcher = Entry(Mode.EXECUTABLE, context.objects.put(_RUN_TESTS.encode()))
        layer = run.outputs.folder("project").edit(
            {**LANGUAGE.runner.files(), "bin/run-tests": launcher}
        )
        pinned, notes = context.tree(recipe).digest, tuple(found["notes"])
        return Lock(pinned, layer.digest, found["toolchain"], found["jars"], notes)

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        if (folder / "pom.xml").exists():
            return ("./mvnw test" if (folder / "mvnw").exists() else "mvn test",)
        if any((folder / name).exists() for name in LANGUAGE.manifests):
            return ("./gradlew test" if (folder / "gradlew").exists() else "gradle test",)
        return ()


def _failure(tool: str, message: str) -> BuildError:
    # The scripts mark a failure of the network with the words that every installer's log is
    # searched for.
    kind = DownloadError if message.startswith("network timeout") else BuildError
    return kind(
        f"{tool.capitalize()} could not describe the project's tests:\n{message.strip()}",
        "For another JDK set stages.deps.toolchain; for another build, target.project.",
    )


def _installer() -> dict[str, bytes]:
    """The Python package `installer`: the scripts, and the test runner's model of a build."""
    scripts = files("stress_stack.backends.java.scripts").iterdir()
    return {
        f"installer/{file.name}": file.read_bytes().replace(f"from {_RUNNER}.".encode(), b"from .")
        for file in (*scripts, files(_RUNNER) / "model.py")
        if file.is_file()
    }
