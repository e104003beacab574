"""Builds each package's tests with `go test -c`, and runs them."""

from __future__ import annotations

from pathlib import Path

from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Supervisor

from .building import Builder
from .hooked import HookedTests
from .meter import Meter
from .modules import Modules
from .options import sort_options
from .overlay import DAYS_AHEAD
from .suite import Package, remove_strange_tests, wanted_packages
from .zone import readable_zone


def drive(session: Session) -> None:
    request, scratch = session.request, Path(session.scratch)
    modules = Modules(Path(session.tree), Path(session.folder))
    remove_strange_tests(modules, request)
    options = sort_options(request.options)
    builder = Builder(session, modules, options.build)
    meter = Meter(session, builder.toolchain, builder.variables)
    variables = {"TZ": readable_zone(request.time_zone, scratch)}
    if request.days_ahead:
        variables[DAYS_AHEAD] = str(request.days_ahead)
    for package in wanted_packages(modules, request):
        binary = scratch / f"{Path(session.tree, package.folder).name}.test"
        problem = builder.build(package.folder, binary)
        for path in package.paths if problem else ():
            session.load_error(path, problem)
        if not problem and binary.exists():
            supervisor = Supervisor(session)
            tests = HookedTests(supervisor, package, [str(binary), *options.run], variables, meter)
            session.report(tests.arranged(supervisor.run(tests)))
            binary.unlink(missing_ok=True)
        if request.fail_fast and _lacks_required(session, package):
            return


def _lacks_required(session: Session, package: Package) -> bool:
    files = tuple(f"{path}::" for path in package.paths)
    return any(test.startswith(files) for test in session.results.unmet())
