"""Builds each package's tests with `go test -c`, and runs them."""

from __future__ import annotations

import posixpath
from pathlib import Path

from stress_stack.runners.session import Session

from .building import Builder
from .meter import Meter
from .modules import Modules
from .options import sort_options
from .overlay import DAYS_AHEAD
from .running import run_package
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
        if not problem and binary.exists():
            problem = run_package(session, package, [str(binary), *options.run], variables, meter)
            binary.unlink(missing_ok=True)
        for name in package.files if problem else ():
            session.load_error(posixpath.join(package.folder, name), problem)
        if problem and request.fail_fast and _holds_required(session, package):
            return


def _holds_required(session: Session, package: Package) -> bool:
    files = tuple(f"{posixpath.join(package.folder, name)}::" for name in package.files)
    return any(test.startswith(files) for test in session.request.required)
