"""Builds each package's test binary, starting from what earlier validation runs compiled."""

from __future__ import annotations

import json
import os
import posixpath
import shutil
from collections.abc import Iterator
from pathlib import Path

from stress_stack.runners.cache import Cache
from stress_stack.runners.hidden_tests import EMBEDDED
from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.session import Session

from .build_cache import BuildCache
from .failures import build_failure
from .modules import LOCKED, SETTINGS, Modules
from .toolchain import COMPILED, Toolchain, without_telemetry

_EXCLUDED = "build constraints exclude all Go files"
_EMBEDS = "{{range .EmbedFiles}}{{$.Dir}}/{{.}}\n{{end}}"
_NEED_CGO = frozenset({"-race", "-msan", "-asan"})
# Only archives are kept. Go also caches what it read in each folder, but keys that by file times.
_ARCHIVE = b"!<arch>\n"
# Binaries stay in the store for good, and the tree is read whole to name them.
_MOST_BINARY_BYTES = 12 * 2**20
_MOST_TREE_BYTES = 20 * 2**20


class Builder:
    def __init__(self, session: Session, modules: Modules, options: list[str]) -> None:
        self._session, self._modules = session, modules
        self.options = list(options)
        scratch = Path(session.scratch)
        self.toolchain = Toolchain(modules, scratch)
        self._cache = BuildCache(str(scratch / "build"))
        self._compiled: _CompiledPackages | None = None
        own, asked = self.toolchain.variables, session.request.variables
        self.variables = {
            **own,
            **without_telemetry(scratch),
            **({} if _NEED_CGO.isdisjoint(options) else {"CGO_ENABLED": "1"}),
            **asked,
            "GOCACHE": self._cache.folder,
            "GOGC": "400",
        }
        if not SETTINGS.exists():  # Where there is an environment, its installer has done this.
            self.toolchain.settle_patches({**session.variables, **self.variables})
        self._binaries = _LinkedTests(session, modules, self.toolchain)

    def build(self, package: str, binary: Path) -> str:
        """Returns why it failed, or "". A package with no tests on this system leaves no binary."""
        session, folder = self._session, Path(self._session.tree, package)
        if self._binaries.restore(package, binary):
            return ""
        if self._compiled is None:
            self._cache.borrow(BuildCache(str(COMPILED)))
            self._compiled = _CompiledPackages(session.cache, self._cache)
        ran = self._run(self.test_command(package, binary, "-c"))
        # Code that can name the tests' variables can empty their tables.
        is_graded = session.request.restores and not ran.status
        if is_graded and self._run(self._command(package, "list", "-export")).status:
            session.alter(f"the package in {package or '.'} builds only with its tests")
        if is_graded and self._embeds_tests(package):
            session.alter(EMBEDDED)
        if not session.request.cover:
            self._compiled.keep()
        if ran.status == 0 or f"{_EXCLUDED} in {folder}\n" in ran.output:
            self._binaries.keep(package, binary)
            return ""
        return build_failure(ran.output) or f"go test -c ended with status {ran.status}"

    def test_command(self, package: str, binary: Path, *flags: str) -> Command:
        """`go test`, with the same build flags each time, so that it links `binary` only once."""
        return self._command(
            package, "test", *flags, "-vet=off", "-ldflags=-s -w", "-o", str(binary)
        )

    def describe(self, package: str, template: str) -> str:
        """One line from `go list -f`; "" if the package can't be listed."""
        command = self._command(package, "list", "-e", f"-f={template}")
        command.quiet = True
        ran = self._run(command)
        return "" if ran.status else ran.output.rstrip("\n").rpartition("\n")[2]

    def _embeds_tests(self, package: str) -> bool:
        hidden = {f"{self._session.tree}/{path}" for path in self._session.request.hidden}
        if not hidden:
            return False
        command = self._command(package, "list", "-e", "-deps", "-test", f"-f={_EMBEDS}")
        command.quiet = True
        return not hidden.isdisjoint(self._run(command).output.split("\n"))

    def _command(self, package: str, *arguments: str) -> Command:
        folder = Path(self._session.tree, package)
        home = self._modules.home_of(folder)
        argv = [
            self.toolchain.go,
            *arguments,
            *self.options,
            f"./{posixpath.relpath(folder, home)}",
        ]
        asked = self._session.request.variables.get("GOFLAGS", "")
        flags = f"{self.toolchain.flags_in(home)} {asked}"
        return Command(argv, str(home), {**self.variables, "GOFLAGS": flags})

    def _run(self, command: Command) -> Exit:
        return self._session.run(
            command.argv, command.folder, command.variables, quiet=command.quiet
        )


class _CompiledPackages:
    """Carries Go's compiled packages from one validation run to the next.

    The session's cache can't be listed, so each build adds a numbered list of what it compiled.
    """

    def __init__(self, cache: Cache, build: BuildCache) -> None:
        self._cache, self._build = cache, build
        self._lists = 0
        while listed := cache.read(self._list_key()):
            self._lists += 1
            for action, (entry, output) in json.loads(listed).items():
                if path := cache.get(cache.key("go", output)):
                    build.write(action, entry.encode())
                    build.link(output, path)
        self._known = set(build.names()) if cache.enabled else set()

    def keep(self) -> None:
        """Store what was compiled since the last call."""
        cache, build = self._cache, self._build
        if not cache.enabled:
            return
        new = set(build.names()) - self._known
        self._known |= new
        listed = {}
        for action in sorted(name for name in new if name.endswith("-a")):
            output = build.output_of(action)
            if build.read(output, len(_ARCHIVE)) == _ARCHIVE:
                cache.put(cache.key("go", output), build.path(output))
                listed[action] = (build.read(action).decode(), output)
        if listed:
            cache.write(self._list_key(), json.dumps(listed).encode())
            self._lists += 1

    def _list_key(self) -> str:
        return self._cache.key("go list", str(self._lists))


class _LinkedTests:
    """Carries a small project's test binaries from one validation run to the next.

    Most runs repeat a tree, and linking is most of a run. The key is the whole tree's content.
    """

    def __init__(self, session: Session, modules: Modules, toolchain: Toolchain) -> None:
        request, self._cache = session.request, session.cache
        self._room, self._key = _MOST_BINARY_BYTES, ""
        if not self._cache.enabled or request.cover or request.restores:
            return
        if "testing" not in toolchain.patches:
            return  # `go test -json` builds the package itself, whatever binary is there.
        files = [*_files(modules.tree), *_files(LOCKED), SETTINGS, toolchain.goroot / "VERSION"]
        files = [file for file in files if file.is_file()]
        if sum(file.stat().st_size for file in files) <= _MOST_TREE_BYTES:
            settings = json.dumps([request.folder, request.options, request.variables])
            contents = (part for file in files for part in (str(file), file.read_bytes()))
            copies = (copy for patch in toolchain.patches.values() for copy in patch.values())
            hooks = (Path(copy).read_bytes() for copy in copies)
            self._key = self._cache.key(settings, *hooks, *contents)

    def restore(self, package: str, binary: Path) -> bool:
        stored = self._key and self._cache.get(self._cache.key(self._key, package))
        if stored:
            shutil.copyfile(stored, binary)
            binary.chmod(0o755)
            self._room -= binary.stat().st_size
        return bool(stored)

    def keep(self, package: str, binary: Path) -> None:
        if self._key and binary.exists():
            self._room -= binary.stat().st_size
            if self._room >= 0:
                self._cache.put(self._cache.key(self._key, package), str(binary))


def _files(top: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(top):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))
