"""The entry of Java's test runner: builds what each wanted suite needs, and runs the suite."""

from __future__ import annotations

import os
import re
from pathlib import Path

from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Supervisor

from .compiler import Build, Compiler, top_level
from .framework import JUnitPlatform, TestClass
from .line_coverage import LineCoverage
from .model import LIBRARY_PACKAGES, Suite, is_included, load_model, members

# JUnit and Mockito load extensions that these name. A class of one of these names would also take
# the place of a library's, for a test in the same package that imports the library with `*`.
_STEERS_TESTS = re.compile(
    r"junit-platform\.properties|META-INF/services/org\.(junit|testng)\..*|mockito-extensions/.*"
    r"|(.*/)?(Assert|Assertions|Assume|Assumptions|MatcherAssert|Test|TestCase|Truth)\.class"
)


def drive(session: Session) -> None:
    model = load_model(session.tree)
    compiler, coverage = Compiler(session, model), LineCoverage(session)
    taken: set[tuple[str, str]] = set()
    runs = []
    for suite in model.suites:
        output = suite["classes"]["folder"]
        files = (str(path) for each in model.sets[output]["sources"] for _, path in members(each))
        if wanted := _wanted_files(session, {os.path.relpath(f, session.tree) for f in files}):
            builds = compiler.build([output, *suite["classpath"]])
            classes = _test_classes(session, suite, builds, wanted)
            runs.append((suite, [each for each in classes if (output, each.name) not in taken]))
            taken.update((output, each.name) for each in classes)
    for output in (output for output in compiler.builds if not model.sets[output]["is_test"]):
        _check_main_code(session, output)
    coverage.instrument(compiler.builds)
    with session.hidden_tests:
        for suite, classes in (run for run in runs if run[1]):
            for group in [[each] for each in classes] if suite["isolates_classes"] else [classes]:
                supervisor = Supervisor(session)
                session.report(supervisor.run(JUnitPlatform(supervisor, suite, group, coverage)))
            _check_test_classes(session, suite, compiler.builds[suite["classes"]["folder"]])


def _wanted_files(session: Session, paths: set[str]) -> set[str]:
    request = session.request
    if request.tests is not None:
        paths = paths & {test.partition(".java::")[0] + ".java" for test in request.tests}
    places = tuple(f"{place}/".lstrip("/") for place in request.paths or [""])
    return {path for path in paths if f"{path}/".startswith(places)}


def _test_classes(
    session: Session, suite: Suite, builds: list[Build], wanted: set[str]
) -> list[TestClass]:
    """Those that can't be built are reported. The first of `builds` is that of the tests."""
    tests, found = builds[0], []
    fatal = next((each.errors[""] for each in builds if "" in each.errors), "")
    compiled: dict[str, list[str]] = {}
    for name in sorted(name for name in tests.made if name.endswith(".class")):
        compiled.setdefault(top_level(name), []).append(name)
    for source, outline in tests.sources.items():
        path, error = os.path.relpath(source, session.tree), fatal or tests.errors.get(source)
        for top in sorted(outline.classes) if path in wanted else ():
            names = compiled.get(top, [f"{top}.class"])
            for name in (name for name in names if is_included(name, suite["classes"])):
                if error:
                    session.load_error(path, error)
                elif name in tests.made:
                    found.append(TestClass(name[: -len(".class")].replace("/", "."), path, outline))
    return found


def _check_main_code(session: Session, output: str) -> None:
    """It comes before the libraries on the class path, and so could stand in for any of them."""
    packages = set(Path(LIBRARY_PACKAGES).read_text("utf-8").split())
    for name in (str(path.relative_to(output)) for path in Path(output).rglob("*")):
        package = name.rpartition("/")[0]
        if name.endswith(".class") and package in packages:
            session.alter(f"the project has classes in a library's package, {package}")
        elif _STEERS_TESTS.fullmatch(name):
            session.alter(f"the project has {name}, which can change how tests are judged")


def _check_test_classes(session: Session, suite: Suite, build: Build) -> None:
    """A class is loaded when it is first needed, so code that ran before could have replaced it."""
    for name, content in build.made.items():
        path = Path(suite["classes"]["folder"], name)
        if not path.is_file() or path.read_bytes() != content:
            session.alter(f"{name} was written during the run")
