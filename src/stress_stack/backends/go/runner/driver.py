"""The entry of Go's test runner: builds each package's tests with `go test -c`, and runs them."""

from __future__ import annotations

import re
import struct
from contextlib import nullcontext
from pathlib import Path

from stress_stack.runners.processes import Command
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Supervisor

from .build import Builder
from .framework import HookedTests
from .line_coverage import LineCoverage
from .modules import Modules, read_settings
from .overlay import DAYS_AHEAD
from .selection import Package, remove_solvers_tests, sort_options, wanted_packages
from .test2json import JsonTests

# With one test at a time, a crash and each line that runs have one test to belong to.
_ALWAYS = ("-test.parallel=1", "-test.paniconexit0")
# A test may start the `go` in GOROOT, and not the environment's, which would set these itself.
_FOR_GO = ("GOMODCACHE", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN")


def drive(session: Session) -> None:
    request, scratch = session.request, Path(session.scratch)
    settings = read_settings()
    modules = Modules(Path(session.tree), Path(session.folder), settings.get("separate", ()))
    left_out = {modules.tree / name: why for name, why in settings.get("left_out", {}).items()}
    remove_solvers_tests(modules, request)
    options = sort_options(request.options)
    builder = Builder(session, modules, options.build)
    coverage = LineCoverage(session, builder)
    variables = {name: builder.variables[name] for name in _FOR_GO if name in builder.variables}
    variables["TZ"] = _readable_zone(request.time_zone, scratch)
    if request.days_ahead:
        variables[DAYS_AHEAD] = str(request.days_ahead)
        if "time" not in builder.toolchain.patches:
            session.note("Tests were not tried at another date: this Go's clock can't be shifted.")
    for package in wanted_packages(modules, request):
        folder = Path(session.tree, package.folder)
        argv = [str(scratch / f"{folder.name}.test"), *_ALWAYS, *options.run]
        if why := left_out.get(modules.home_of(folder)):
            for path in package.paths:
                session.load_error(path, f"its module is left out: {why}")
        else:
            _test_package(
                session, builder, coverage, package, Command(argv, str(folder), variables)
            )
        if request.fail_fast and _lacks_required(session, package):
            return


def _test_package(
    session: Session, builder: Builder, coverage: LineCoverage, package: Package, plain: Command
) -> None:
    """`plain` would run all of its tests, once the binary is built."""
    supervisor, binary = Supervisor(session), Path(plain.argv[0])
    tests = (
        HookedTests(supervisor, package, plain, coverage)
        if "testing" in builder.toolchain.patches
        else JsonTests(supervisor, package, plain, coverage, builder)
    )
    if problem := builder.build(package.folder, binary):
        for path in package.paths:
            session.load_error(path, problem)
    elif binary.exists():
        # `go test -json` builds the package again, and so needs its files.
        with session.hidden_tests if isinstance(tests, HookedTests) else nullcontext():
            session.report(tests.run())
        binary.unlink(missing_ok=True)


def _lacks_required(session: Session, package: Package) -> bool:
    files = tuple(f"{path}::" for path in package.paths)
    return any(test.startswith(files) for test in session.results.unmet())


def _readable_zone(zone: str, scratch: Path) -> str:
    """A `TZ` that Go can read. It would take a POSIX value such as `FAR-12:45` for UTC."""
    fixed = re.fullmatch(r"([A-Za-z]{3,})([-+]?)(\d+)(?::(\d+))?", zone)
    if fixed is None:
        return zone
    name, sign, hours, minutes = fixed.groups("0")
    # POSIX counts westwards.
    east = (int(hours) * 3600 + int(minutes) * 60) * (1 if sign == "-" else -1)
    header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, len(name) + 1)
    path = scratch / "zone"
    path.write_bytes(header + struct.pack(">lBB", east, 0, 0) + name.encode() + b"\0")
    return str(path)
