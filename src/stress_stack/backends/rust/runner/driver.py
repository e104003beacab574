"""Carries out a request: builds the test programs that it needs, and runs them."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from stress_stack.runners.session import Session

from .build import Builder, Built
from .libtest import Program
from .merging import Example, Merged, examples_of
from .packages import DOCTESTS, ENVIRONMENT, CargoError, Options, Package, Unit, read_packages
from .sources import Sources
from .suite import Suite, Test
from .tracing import Tracer

_MOST_ROUNDS = 4
_LISTS_TESTS = re.compile(rb"autotests\s*=\s*false|\[\[\s*test\s*\]\]")


def drive(session: Session) -> None:
    options = Options.of(session.request.options)
    try:
        workspace, packages = read_packages(session, options)
    except CargoError as error:
        session.load_error("", str(error))
        return
    run = Run(session, options, workspace)
    plans = [Plan(run, package) for package in packages]
    for plan in plans:
        if not plan.carry_out():
            break
    if run.tracer:
        run.tracer.report()


class Run:
    """What all packages share."""

    def __init__(self, session: Session, options: Options, workspace: str) -> None:
        self.session, self.options, self.workspace = session, options, workspace
        self.sources = Sources(session)
        self.builder = Builder(session, self.sources, options, workspace)
        self.tracer = Tracer(session) if session.request.cover else None
        # An older commit's own lock may name releases that were never fetched.
        with suppress(OSError):
            lock = os.path.relpath(f"{workspace}/Cargo.lock", session.tree)
            self.sources.edits[lock] = (ENVIRONMENT / "Cargo.lock").read_bytes()
        self.libraries, *self.conditions = self._ask_compiler()
        self._clock = session.shifted_clock()

    def _ask_compiler(self) -> list[str]:
        with suppress(OSError):
            answer = (ENVIRONMENT / "compiler").read_text().splitlines()
            if Path(answer[0]).is_dir():
                return answer
        question = ["rustc", "--print", "target-libdir", "--print", "cfg"]
        return self.session.run(question, "/", quiet=True).output.split("\n")

    def selects(self, path: str) -> bool:
        places = self.session.request.paths
        return not places or any(not p or f"{path}/".startswith(f"{p}/") for p in places)

    def program(self, package: Package, path: str) -> Program:
        folder = f"{self.session.tree}/{package.folder}".rstrip("/")
        libraries = [self.libraries, str(Path(path).parent)]
        libraries += filter(None, [self.session.variables.get("LD_LIBRARY_PATH")])
        variables = {
            **{
                f"CARGO_BIN_EXE_{name}": f"{Path(path).parents[1]}/{name}"
                for name in package.programs
            },
            "CARGO": "cargo",
            "CARGO_MANIFEST_DIR": folder,
            "CARGO_PKG_NAME": package.name,
            "CARGO_PKG_VERSION": package.version,
            "LD_LIBRARY_PATH": ":".join(libraries),
            "RUST_BACKTRACE": "0",
            **(self.tracer.variables if self.tracer else {}),
            **self._clock,
        }
        return Program(self.session, path, folder, variables, self.options.libtest)


class Plan:
    """One package's part. Its edits never depend on the request, so that builds can be shared."""

    def __init__(self, run: Run, package: Package) -> None:
        self._run, self._session, self._package = run, run.session, package
        for unit in package.units:
            run.sources.crate(unit.root)
        self._examples = list(examples_of(package, run.sources, run.conditions))
        self._doctests = Unit(package.path(f"tests/{DOCTESTS}.rs"), ("--test", DOCTESTS))
        if self._examples:
            self._merge({})
            manifest = Path(run.session.tree, package.manifest).read_bytes()
            if _LISTS_TESTS.search(manifest):
                entry = f'\n[[test]]\nname = "{DOCTESTS}"\npath = "tests/{DOCTESTS}.rs"\n'
                run.sources.edits[package.manifest] = manifest + entry.encode()

    def _merge(self, left_out: dict[str, str]) -> None:
        library = self._package.library[0] if self._package.library else ""
        self._merged = Merged(library, self._examples, left_out)
        text = self._run.sources.wired(self._merged.text)
        self._run.sources.edits[self._doctests.root] = text.encode(errors="surrogateescape")

    def carry_out(self) -> bool:
        """Whether to go on."""
        units = [unit for unit in self._package.units if self._is_needed(unit)]
        units += [self._doctests] * any(map(self._wants_example, self._examples))
        fail_fast = self._session.request.fail_fast
        # A wrong solution mostly fails in the first program, so the others wait to be built.
        for group in filter(None, [units[:1], units[1:]] if fail_fast else [units]):
            for unit, built in sorted(self._run.builder.build(self._package, group).items()):
                ran = self._test(unit, self._mended(built) if unit.is_doctests else built)
                if fail_fast and not ran:
                    return False
        return True

    def _is_needed(self, unit: Unit) -> bool:
        tests = self._session.request.tests
        if tests is not None:
            own = (test for test in tests if test.startswith(f"{unit.root}::"))
            return any(not re.search(r"#\d+$", test) for test in own)
        return any(self._run.selects(module.path) for module in self._run.sources.crate(unit.root))

    def _wants(self, test: str, path: str) -> bool:
        is_named = self._session.request.tests is not None
        return self._session.wants(test) if is_named else self._run.selects(path)

    def _wants_example(self, example: Example) -> bool:
        return self._wants(example.id, example.path)

    def _mended(self, built: Built) -> Built:
        """Without the examples that don't compile, which would take the others with them."""
        unbuilt: dict[str, str] = {}
        for _ in range(_MOST_ROUNDS):
            own = (problem for problem in built.problems if problem.path == self._doctests.root)
            blamed = [(at[0], p.message) for p in own if (at := self._merged.at(p.line))]
            if not blamed:
                break
            unbuilt.update({example.id: message for example, message in reversed(blamed)})
            self._merge(unbuilt)
            built = self._run.builder.build(self._package, [self._doctests])[self._doctests]
        for example in filter(self._wants_example, self._examples):
            if example.is_skipped or example.id in unbuilt:
                outcome = "skipped" if example.is_skipped else "unbuilt"
                message = unbuilt.get(example.id, "")
                self._session.record(
                    example.id, outcome, example.path, example.doctest.start, message
                )
        return built

    def _test(self, unit: Unit, built: Built) -> bool:
        run, session = self._run, self._session
        for problem in built.problems:
            session.load_error(problem.path, problem.message)
        if built.program is None:
            return False
        program = run.program(self._package, built.program)
        names = program.names()
        if names is None:
            session.load_error(unit.root, "its program does not list its tests as libtest does")
            return False
        tripwires = [name for name in names if name.split("::")[-1][:-1] == run.sources.tripwire]
        describe = self._example if unit.is_doctests else self._function
        found = {name: describe(unit, name) for name in names if name not in tripwires}
        tests = {name: t for name, t in found.items() if t and self._wants(t.id, t.path)}
        folders = [run.workspace, f"{session.tree}/{self._package.folder}"]
        suite = Suite(session, program, tests, folders)
        if not run.builder.target.lasts:
            suite.check(unit.root, tripwires)
        if run.tracer:
            suite.trace(run.tracer, run.builder.executables)
        else:
            suite.run()
        return True

    def _function(self, unit: Unit, name: str) -> Test | None:
        sources = self._run.sources
        place = sources.locate(unit.root, name)

        def own_line(path: str, line: int) -> int:
            is_own = path == place.path and line in place.lines
            return sources.original_line(path, line) if is_own else 0

        line = sources.original_line(place.path, place.line)
        return Test(f"{unit.root}::{name}", place.path, line, own_line)

    def _example(self, unit: Unit, name: str) -> Test | None:
        example = self._merged.examples.get(name)

        def own_line(path: str, line: int) -> int:
            found = self._merged.at(line) if path == unit.root else None
            return found[1] if found and found[0] == example else 0

        return Test(example.id, example.path, example.doctest.start, own_line) if example else None
