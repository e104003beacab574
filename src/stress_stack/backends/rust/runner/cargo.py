"""Builds test programs with cargo, and reuses earlier builds where that is safe."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from stress_stack.runners.request import RunnerError
from stress_stack.runners.session import Session
from stress_stack.runners.start import MODULES

from .environment import ENVIRONMENT, PROFILE
from .packages import CargoOptions, CargoPackage, CargoTarget
from .source_edits import INLINE_TESTS, SourceEdits

_READ_ONLY = re.compile("Read-only file system|Permission denied|is not writeable")
_PROBE = Path(MODULES, "probe.c")
_LARGEST_KEPT = 16 * 2**20
# A sandbox that judges many variants clears /tmp between them, apart from names like this.
_INCREMENTAL_HOME = Path("/tmp/runner-cargo")
# Cargo starts this in place of rustc for the project's own crates, and for no dependency.
_WRAPPER = """\
#!/bin/sh
# A warning must never stop a build: a cut body leaves names unused.
case " $* " in
*" --crate-name ___ "* | *" -vV "*) exec "$@" ;;
*" --cap-lints "*) ;;
*) set -- "$@" --cap-lints allow ;;
esac
case " $* " in
*" --test "*)
    exec "$@" $TEST_RUNNER_RUSTC_FLAGS -C prefer-dynamic \\
        -C "link-arg=${0%/*}/probe.o" -C link-arg=-Wl,--wrap=main ;;
*" --crate-name build_script_"* | *" --crate-type proc-macro "*) exec "$@" ;;
*) exec "$@" $TEST_RUNNER_RUSTC_FLAGS ;;
esac
"""


class RustcError(NamedTuple):
    path: str
    line: int
    message: str


class BuildResult(NamedTuple):
    program: str | None
    errors: list[RustcError]


class CargoBuilder:
    def __init__(
        self, session: Session, sources: SourceEdits, options: CargoOptions, workspace: str
    ) -> None:
        self._workspace = workspace
        self._session, self._sources, self._options = session, sources, options
        self.folder = TargetFolder(session)
        self.executables: dict[str, str] = {}
        """Every program that was built, with its target's name."""
        flags = (
            ["-Cstrip=debuginfo"]
            if self.folder.is_incremental
            else ["-Cstrip=none", "-Cdebuginfo=line-tables-only"]
        )
        self.variables = {
            **PROFILE,
            "CARGO_TARGET_DIR": str(self.folder.path),
            "CARGO_BUILD_BUILD_DIR": str(self.folder.path),
            "CARGO_INCREMENTAL": str(int(self.folder.is_incremental)),
            "RUSTC_WORKSPACE_WRAPPER": str(self.folder.wrapper),
            "TEST_RUNNER_RUSTC_FLAGS": " ".join(flags + ["-Cinstrument-coverage"] * self._covers),
        }
        self.script_variables: dict[str, dict[str, str]] = {}
        """Those that each package's build script gave, by the package's id."""
        self._is_afresh = False

    @property
    def _covers(self) -> bool:
        return bool(self._session.request.cover)

    def build(
        self, package: CargoPackage, targets: list[CargoTarget], needs_folder: bool = False
    ) -> dict[CargoTarget, BuildResult]:
        """A target that doesn't compile costs only its own tests.

        With `needs_folder`, the tests use more of the target folder than their own programs.
        """
        built: dict[CargoTarget, BuildResult] = {}
        with self._sources.applied():
            keys = {} if needs_folder else self._keys(package, targets)
            for target, key in keys.items():
                if program := self._session.cache.get(key):
                    built[target] = BuildResult(program, [])
                elif known := self._session.cache.read(f"{key}-errors"):
                    built[target] = BuildResult(
                        None, [RustcError(*fields) for fields in json.loads(known)]
                    )
            while waiting := [target for target in targets if target not in built]:
                self.folder.prepare()
                built.update(self._compile(package, waiting))
        for target, key in keys.items():
            self._keep(key, *built[target])
        return built

    def build_program(self, package: CargoPackage, selector: str) -> None:
        """For a test to start. If it does not compile, that test fails."""
        with self._sources.applied():
            self.folder.prepare()
            self._cargo(["build", selector], package)

    def _keys(self, package: CargoPackage, targets: list[CargoTarget]) -> dict[CargoTarget, str]:
        """Their keys in the build cache. A package with programs has none: tests may start them."""
        session = self._session
        if (
            not session.cache.enabled
            or self.folder.is_incremental
            or self._covers
            or package.programs
        ):
            return {}
        probe = _PROBE.read_bytes()
        inputs = ascii((list(_digests(session.tree)), session.request.variables, self._options[:2]))
        return {target: session.cache.key(probe, inputs, target.root) for target in targets}

    def _keep(self, key: str, program: str | None, errors: list[RustcError]) -> None:
        if any(error.line for error in errors):
            self._session.cache.write(f"{key}-errors", json.dumps(errors).encode())
        if program and not self._session.cache.get(key):
            content = Path(program).read_bytes()
            if len(content) <= _LARGEST_KEPT and os.fsencode(self.folder.home) not in content:
                self._session.cache.put(key, program)

    def _compile(
        self, package: CargoPackage, targets: list[CargoTarget]
    ) -> dict[CargoTarget, BuildResult]:
        """Gives a result for at least one target. Cargo stops at the first that fails."""
        selectors = [word for target in targets for word in target.selector]
        log = self._cargo(["test", "--no-run", *selectors], package)
        results = {u: BuildResult(log.tests[u.root], []) for u in targets if u.root in log.tests}
        for target in targets:
            if target not in results and target.root in log.errors:
                results[target] = BuildResult(None, log.errors[target.root])
        if results:
            return results
        errors = [error for found in log.errors.values() for error in found]
        cause = errors or [RustcError(package.manifest, 0, log.plain_error())]
        return dict.fromkeys(targets, BuildResult(None, cause))

    def _cargo(self, arguments: list[str], package: CargoPackage) -> _CargoLog:
        command = ["cargo", *arguments, "--offline", "--ignore-rust-version"]
        command += ["--message-format=json", "--color=never", *self._options.cargo]
        command += ["--manifest-path", f"{self._session.tree}/{package.manifest}"]
        command += ["--package", package.id if " " not in package.id else package.name]
        command += [f"--features={name}" for name in (*package.chosen, *package.of_dependencies)]
        log = _CargoLog(self._session.tree, self._workspace)
        ran = self._session.run(command, variables=self.variables, on_line=log.read, quiet=True)
        self.executables.update(log.executables)
        self.script_variables.update(log.script_variables)
        if ran.status and not self._is_afresh and _READ_ONLY.search(ran.output):
            # Cargo wants to compile a dependency again, and can't where it lies.
            self._is_afresh = True
            self.folder.start_afresh()
            return self._cargo(arguments, package)
        return log


class TargetFolder:
    """The folder that cargo builds in."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.is_incremental = session.cache.enabled and session.request.fail_fast
        """One sandbox judges many wrong solutions, and each builds on what the last one left."""
        self.home = _INCREMENTAL_HOME if self.is_incremental else Path(session.scratch, "cargo")
        self.path = self.home / "target"
        self.wrapper = self.home / "rustc.sh"

    def prepare(self) -> None:
        """Fills it with links to the dependencies, which the environment has compiled already."""
        if not self.home.exists():
            self.home.mkdir()
            self.wrapper.write_text(_WRAPPER)
            self.wrapper.chmod(0o755)
            self._compile_probe()
            if (ENVIRONMENT / "target").is_dir():
                self._session.run(["cp", "-Rs", str(ENVIRONMENT / "target"), str(self.path)])
        if self.is_incremental:
            self._set_times()

    def start_afresh(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _compile_probe(self) -> None:
        cache, output = self._session.cache, str(self.home / "probe.o")
        key = cache.key(_PROBE.read_bytes())
        if compiled := cache.get(key):
            shutil.copy(compiled, output)
            return
        # Cargo links with `cc`, so every Rust environment has it.
        argv = ["cc", "-c", "-fPIC", "-pipe", "-w", "-o", output, str(_PROBE)]
        ended = self._session.run(argv, quiet=True)
        if ended.status:
            raise RunnerError(f"cc can't compile {_PROBE.name}: {ended.output}")
        cache.put(key, output)

    def _set_times(self) -> None:
        """Cargo compares file times, so a file gets a new time exactly when its content is new."""
        record = self.home / "stamps.json"
        known = json.loads(record.read_text()) if record.exists() else {}
        now = time.time_ns()
        for path, digest in _digests(self._session.tree):
            if known.get(path, [""])[0] != digest:
                known[path] = [digest, now]
            os.utime(Path(self._session.tree, path), ns=(known[path][1],) * 2)
        record.write_text(json.dumps(known))


class _CargoLog:
    """Cargo's messages, grouped by the first file of the crate that they are about."""

    def __init__(self, tree: str, workspace: str) -> None:
        self._tree, self._workspace = tree, workspace
        self.tests: dict[str, str] = {}
        self.executables: dict[str, str] = {}
        self.errors: dict[str, list[RustcError]] = {}
        self.script_variables: dict[str, dict[str, str]] = {}
        self._said: list[str] = []

    def read(self, line: str) -> None:
        try:
            message = json.loads(line) if line.startswith('{"reason"') else None
        except ValueError:
            message = None
        if message is None:
            self._said.append(line)
            print(line)
        elif "target" in message:
            self._note(message, os.path.relpath(message["target"]["src_path"], self._tree))
        elif message["reason"] == "build-script-executed":
            given = {**dict(message["env"]), "OUT_DIR": message["out_dir"]}
            self.script_variables[message["package_id"]] = given

    def _note(self, message: dict[str, Any], root: str) -> None:
        if program := message.get("executable"):
            self.executables[program] = message["target"]["name"]
            if message["profile"]["test"]:
                self.tests[root] = program
        elif message.get("message", {}).get("level", "").startswith("error"):
            print(message["message"]["rendered"])
            self.errors.setdefault(root, []).append(self._error(message["message"], root))

    def _error(self, diagnostic: dict[str, Any], root: str) -> RustcError:
        for span in (span for span in diagnostic["spans"] if span["is_primary"]):
            while span["expansion"]:
                span = span["expansion"]["span"]
            path = os.path.relpath(Path(self._workspace, span["file_name"]), self._tree)
            return RustcError(path, span["line_start"], diagnostic["message"])
        return RustcError(root, 0, diagnostic["message"])

    def plain_error(self) -> str:
        text = "\n".join(self._said)
        return text[max(text.find("error"), 0) :]


def _digests(tree: str) -> Iterator[tuple[str, str]]:
    """A digest of every file that a compiler might read, and of each folder's names."""
    for parent, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if name not in (".git", INLINE_TESTS))
        yield os.path.relpath(parent, tree), _digest(ascii((folders, sorted(names))).encode())
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file() and os.access(path, os.W_OK):
                yield os.path.relpath(path, tree), _digest(path.read_bytes())


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()
