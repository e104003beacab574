"""Building one package's test binary."""

from __future__ import annotations

import posixpath
from pathlib import Path

from stress_stack.runners.processes import Exit
from stress_stack.runners.request import RunnerError
from stress_stack.runners.session import Session

from .build_cache import BuildCache
from .messages import build_failure
from .modules import Modules
from .overlay import UnknownGoError
from .toolchain import COMPILED, Toolchain, without_telemetry
from .warmth import Binaries, Warmth

_EXCLUDED = "build constraints exclude all Go files"
_NEED_CGO = frozenset({"-race", "-msan", "-asan"})


class Builder:
    def __init__(self, session: Session, modules: Modules, options: list[str]) -> None:
        self._session, self._options = session, options
        scratch = Path(session.scratch)
        try:
            self.toolchain = Toolchain(modules, scratch)
        except UnknownGoError as error:
            raise RunnerError(str(error)) from error
        self._cache = BuildCache(str(scratch / "build"))
        self._warmth: Warmth | None = None
        self._binaries = Binaries(session, modules, self.toolchain)
        own, asked = self.toolchain.variables, session.request.variables
        self.variables = {
            **own,
            **without_telemetry(scratch),
            **({} if _NEED_CGO.isdisjoint(options) else {"CGO_ENABLED": "1"}),
            **asked,
            "GOFLAGS": f"{own['GOFLAGS']} {asked.get('GOFLAGS', '')}",
            "GOCACHE": self._cache.folder,
            "GOGC": "400",
        }

    def build(self, package: str, binary: Path) -> str:
        """Why it failed; "" if it did not. A package with no tests here leaves no binary."""
        session, folder = self._session, Path(self._session.tree, package)
        if self._binaries.restore(package, binary):
            return ""
        if self._warmth is None:
            self._cache.borrow(BuildCache(str(COMPILED)))
            self._warmth = Warmth(session.cache, self._cache)
        ran = self._go(folder, "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", str(binary))
        # Code that can name the tests' variables can empty their tables.
        is_graded = session.request.restores and not ran.status
        if is_graded and self._go(folder, "list", "-export").status:
            session.alter(f"the package in {package or '.'} builds only with its tests")
        if not session.request.cover:
            self._warmth.keep()
        if ran.status == 0 or f"{_EXCLUDED} in {folder}\n" in ran.output:
            self._binaries.keep(package, binary)
            return ""
        return build_failure(ran.output) or f"go test -c ended with status {ran.status}"

    def _go(self, package: Path, *arguments: str) -> Exit:
        place = posixpath.relpath(package, self._session.folder)
        command = [self.toolchain.go, *arguments, *self._options, f"./{place}"]
        return self._session.run(command, variables=self.variables)
