"""Carries out a request: builds the test programs that it needs, and runs them."""

from __future__ import annotations

import json
import os
import re
from contextlib import nullcontext, suppress
from pathlib import Path

from stress_stack.runners.hidden_tests import EMBEDDED
from stress_stack.runners.processes import Command
from stress_stack.runners.session import Session

from .cargo import BuildResult, CargoBuilder
from .doctests import DoctestCrate, PackageDoctest
from .environment import ENVIRONMENT, LEFT_OUT
from .libtest import LibtestCase, LibtestProgram
from .line_coverage import LineCoverage
from .own_harness import HarnessProgram
from .packages import (
    DOCTESTS,
    CargoError,
    CargoOptions,
    CargoPackage,
    CargoTarget,
    read_packages,
    with_members,
)
from .parser import to_bytes
from .source_edits import SourceEdits
from .started_programs import StartedPrograms, linked_as_target

_MOST_DOCTEST_BUILDS = 4
_LISTS_TESTS = re.compile(rb"autotests\s*=\s*false|\[\[\s*test\s*\]\]")


def drive(session: Session) -> None:
    options = CargoOptions.of(session.request.options)
    sources = SourceEdits(session)
    _leave_out_members(session, sources)
    try:
        with sources.applied():
            folder, packages = read_packages(session, options)
    except CargoError as error:
        session.load_error("", str(error))
        return
    workspace = _Workspace(session, sources, options, folder)
    # Every package makes its edits before any is built, since one may depend on another.
    all_tests = [_PackageTests(workspace, package, packages) for package in packages]
    if workspace.sources.embeds_tests(session.request.hidden):
        session.alter(EMBEDDED)
    for tests in all_tests:
        if not tests.build_and_run():
            break
    if workspace.coverage:
        workspace.coverage.report()


def _leave_out_members(session: Session, sources: SourceEdits) -> None:
    """Cargo builds nothing of a workspace while one member's dependencies can't be had."""
    record, tree = ENVIRONMENT / LEFT_OUT, Path(session.tree)
    left_out = json.loads(record.read_bytes()) if record.exists() else {}
    present = {
        path: why for path, why in left_out.get("reasons", {}).items() if (tree / path).exists()
    }
    if present and (top := tree / left_out["workspace"]).exists():
        kept = (tree / path for path in left_out["kept"])
        folders = [os.path.relpath(path.parent, top.parent) for path in kept if path.exists()]
        sources.edits[left_out["workspace"]] = with_members(top.read_bytes(), folders)
    if session.request.tests is None and not session.request.paths:
        for manifest, why in present.items():
            session.load_error(manifest, f"this member is left out: {why}")


class _Workspace:
    """What all packages share."""

    def __init__(
        self, session: Session, sources: SourceEdits, options: CargoOptions, folder: str
    ) -> None:
        self.session, self.options, self.folder = session, options, folder
        self.sources = sources
        self.builder = CargoBuilder(session, self.sources, options, folder)
        # An older commit's own lock may name releases that were never fetched.
        with suppress(OSError):
            lock = os.path.relpath(f"{folder}/Cargo.lock", session.tree)
            self.sources.edits[lock] = (ENVIRONMENT / "Cargo.lock").read_bytes()
        self.libraries, *self.conditions = self._ask_compiler()
        self.coverage = LineCoverage(session, self.libraries) if session.request.cover else None
        self._clock = session.shifted_clock()

    def _ask_compiler(self) -> list[str]:
        """The folder of Rust's own libraries, and then the `cfg` options that it sets."""
        with suppress(OSError):
            answer = (ENVIRONMENT / "compiler").read_text().splitlines()
            if Path(answer[0]).is_dir():
                return answer
        question = ["rustc", "--print", "target-libdir", "--print", "cfg"]
        return self.session.run(question, "/", quiet=True).output.split("\n")

    def selects(self, path: str) -> bool:
        places = self.session.request.paths
        return not places or any(not p or f"{path}/".startswith(f"{p}/") for p in places)

    def command(self, package: CargoPackage, path: str, started: StartedPrograms) -> Command:
        """Starts the test program at `path` as `cargo test` would."""
        libraries = [self.libraries, str(Path(path).parent)]
        libraries += filter(None, [self.session.variables.get("LD_LIBRARY_PATH")])
        variables = {
            **{
                f"CARGO_BIN_EXE_{name}": f"{Path(path).parents[1]}/{name}"
                for name in package.programs
            },
            **package.variables,
            **(self._for_cargo(package, started) if started.needs_target_folder else {}),
            "CARGO": "cargo",
            "LD_LIBRARY_PATH": ":".join(libraries),
            "RUST_BACKTRACE": "0",
            **(self.coverage.variables if self.coverage else {}),
            **self._clock,
        }
        return Command([path], package.variables["CARGO_MANIFEST_DIR"], variables)

    def _for_cargo(self, package: CargoPackage, started: StartedPrograms) -> dict[str, str]:
        """With these, a cargo that a test starts works offline and reuses what is compiled."""
        variables = {**self.builder.script_variables.get(package.id, {}), **self.builder.variables}
        if (ENVIRONMENT / "cargo").is_dir():
            variables.update(CARGO_HOME=str(ENVIRONMENT / "cargo"), CARGO_NET_OFFLINE="true")
        if started.compares_diagnostics:
            variables["RUSTC_WORKSPACE_WRAPPER"] = ""
        return variables


class _PackageTests:
    """One package's tests. Its edits never depend on the request, so that builds can be shared."""

    def __init__(
        self, workspace: _Workspace, package: CargoPackage, members: list[CargoPackage]
    ) -> None:
        self._workspace, self._session, self._package = workspace, workspace.session, package
        modules = (m for target in package.targets for m in workspace.sources.crate(target.root))
        texts = [module.source.text for module in modules if module.is_file]
        self._started = StartedPrograms.of(package, texts, members)
        features = (f'feature="{name}"' for name in package.features)
        enabled = {*workspace.conditions, "doc", "doctest", *features}
        library = package.library
        self._doctests = list(workspace.sources.doctests(library[1], enabled)) if library else []
        self._doctest_target = CargoTarget(
            package.path(f"tests/{DOCTESTS}.rs"), ("--test", DOCTESTS)
        )
        if self._doctests:
            self._merge({})
            written = Path(workspace.session.tree, package.manifest).read_bytes()
            manifest = workspace.sources.edits.get(package.manifest, written)
            if _LISTS_TESTS.search(manifest):
                entry = f'\n[[test]]\nname = "{DOCTESTS}"\npath = "tests/{DOCTESTS}.rs"\n'
                workspace.sources.edits[package.manifest] = manifest + entry.encode()

    def _merge(self, left_out: dict[str, str]) -> None:
        library = self._package.library[0] if self._package.library else ""
        self._crate = DoctestCrate(library, self._doctests, left_out)
        text = self._workspace.sources.with_tripwires(self._crate.text)
        self._workspace.sources.edits[self._doctest_target.root] = to_bytes(text)

    def build_and_run(self) -> bool:
        """Returns whether to go on to the next package."""
        targets = [target for target in self._package.targets if self._is_needed(target)]
        targets += [self._doctest_target] * any(map(self._wants_doctest, self._doctests))
        fail_fast, builder = self._session.request.fail_fast, self._workspace.builder
        needs_folder = self._started.needs_target_folder
        for package, selector in self._started.builds if targets else ():
            builder.build_program(package, selector)
        # A wrong solution mostly fails in the first program, so the others wait to be built.
        for group in filter(None, [targets[:1], targets[1:]] if fail_fast else [targets]):
            for target, built in sorted(builder.build(self._package, group, needs_folder).items()):
                final = self._without_broken_doctests(built) if target.is_doctests else built
                link = linked_as_target(builder.folder.path, self._workspace.folder)
                with self._session.hidden_tests, link if needs_folder else nullcontext():
                    ran = self._test(target, final)
                if fail_fast and not ran:
                    return False
        return True

    def _is_needed(self, target: CargoTarget) -> bool:
        tests = self._session.request.tests
        if tests is not None:
            own = (test for test in tests if test.startswith(f"{target.root}::"))
            return any(not re.search(r"#\d+$", test) for test in own)
        return any(
            self._workspace.selects(module.path)
            for module in self._workspace.sources.crate(target.root)
        )

    def _wants(self, test: str, path: str) -> bool:
        is_named = self._session.request.tests is not None
        return self._session.wants(test) if is_named else self._workspace.selects(path)

    def _wants_doctest(self, example: PackageDoctest) -> bool:
        return self._wants(example.id, example.path)

    def _without_broken_doctests(self, built: BuildResult) -> BuildResult:
        """Builds again without the doctests that don't compile, so that the others can run."""
        unbuilt: dict[str, str] = {}
        for _ in range(_MOST_DOCTEST_BUILDS):
            own = (error for error in built.errors if error.path == self._doctest_target.root)
            blamed = [(at[0], p.message) for p in own if (at := self._crate.at(p.line))]
            if not blamed:
                break
            unbuilt.update({example.id: message for example, message in reversed(blamed)})
            self._merge(unbuilt)
            built = self._workspace.builder.build(self._package, [self._doctest_target])[
                self._doctest_target
            ]
        for example in filter(self._wants_doctest, self._doctests):
            if example.is_skipped or example.id in unbuilt:
                outcome = "skipped" if example.is_skipped else "unbuilt"
                message = unbuilt.get(example.id) or example.why_skipped
                self._session.record(
                    example.id, outcome, example.path, example.doctest.start, message
                )
        return built

    def _test(self, target: CargoTarget, built: BuildResult) -> bool:
        workspace, session = self._workspace, self._session
        for error in built.errors:
            session.load_error(error.path, error.message)
        if built.program is None:
            return False
        command = workspace.command(self._package, built.program, self._started)
        if target.has_own_harness:
            self._run_own_harness(target, command)
            return True
        options = workspace.options.libtest
        program = LibtestProgram(session, target.root, command, options, workspace.folder)
        names = program.list_names()
        if names is None:
            return False
        tripwires = [n for n in names if n.split("::")[-1][:-1] == workspace.sources.tripwire]
        describe = self._doctest_case if target.is_doctests else self._function_case
        found = (describe(target, name) for name in names if name not in tripwires)
        cases = [case for case in found if case and self._wants(case.id, case.path)]
        # An incremental build judges only wrong solutions of our own, which forge nothing.
        if not workspace.builder.folder.is_incremental:
            program.check_tripwires(tripwires, cases)
        if workspace.coverage:
            program.run_with_coverage(cases, workspace.coverage, workspace.builder.executables)
        else:
            program.run(cases)
        return True

    def _run_own_harness(self, target: CargoTarget, command: Command) -> None:
        workspace = self._workspace
        line = workspace.sources.locate(target.root, "main").line
        program = HarnessProgram(self._session, target.root, line, command)
        for case in program.cases(self._package.may_list):
            if self._wants(case.id, target.root):
                program.run(case, workspace.coverage, workspace.builder.executables)

    def _function_case(self, target: CargoTarget, name: str) -> LibtestCase | None:
        sources = self._workspace.sources
        place = sources.locate(target.root, name)

        def own_line(path: str, line: int) -> int:
            is_own = path == place.path and line in place.lines
            return sources.original_line(path, line) if is_own else 0

        line = sources.original_line(place.path, place.line)
        return LibtestCase(name, f"{target.root}::{name}", place.path, line, own_line)

    def _doctest_case(self, target: CargoTarget, name: str) -> LibtestCase | None:
        example = self._crate.examples.get(name)

        def own_line(path: str, line: int) -> int:
            found = self._crate.at(line) if path == target.root else None
            return found[1] if found and found[0] == example else 0

        if example is None:
            return None
        return LibtestCase(name, example.id, example.path, example.doctest.start, own_line)
