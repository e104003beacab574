"""Which of this machine's files are mounted in a sandbox for a harness, and how it is started."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from stress_stack.agents.harnesses.lookup import locate
from stress_stack.domain.errors import SetupError
from stress_stack.domain.text import decode
from stress_stack.sandbox.protocol import place_of

_SYSTEM = tuple(map(Path, ("/bin", "/sbin", "/usr/bin", "/usr/sbin")))
_PYTHON = re.compile(r"python[0-9.]*")
_CAN_WORK = ("-c", "import ssl")
_WITH_PACKAGES = (
    "import runpy, site, sys; site.addsitedir(sys.argv[1]); del sys.argv[:2]; "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@dataclass(frozen=True)
class StartCommand:
    """One way to start the harness: the words that replace the first word of its command."""

    argv: tuple[str, ...]
    probe: tuple[str, ...] = ()
    """Arguments with which its program succeeds, if it works at all in that sandbox."""


@dataclass(frozen=True)
class HarnessMounts:
    starts: tuple[StartCommand, ...]
    """The first that works is used, since an image may lack libraries that our programs need."""
    files: tuple[Path, ...] = ()
    runtimes: tuple[Path, ...] = ()

    def with_files(self, more: Iterable[Path]) -> "HarnessMounts":
        paths = {*self.files, *more}
        return replace(self, files=tuple(sorted(p for p in paths if paths.isdisjoint(p.parents))))


def mounts_for(program: Path) -> HarnessMounts:
    real = program.resolve()
    if _PYTHON.fullmatch(program.name):
        return _python(program, for_script=False)
    if program.name in ("node", "nodejs"):
        return _node(program)
    if program.parent.name == "shims":
        raise SetupError(
            f"{program} is a version manager's shim, which can't work in a sandbox.",
            "Give the real program's path as the harness's `program`, or install it with "
            "`uv tool install`.",
        )
    interpreter, options = _interpreter(real)
    own = StartCommand((place_of(real),))
    if real.parent in _SYSTEM:
        return HarnessMounts((StartCommand((program.name,)), own), (real,))
    if interpreter is None:
        return HarnessMounts((own,), (_package(real),))
    is_python = _PYTHON.fullmatch(interpreter.name)
    of_interpreter = _python(interpreter, for_script=True) if is_python else mounts_for(interpreter)
    starts = tuple(replace(s, argv=(*s.argv, *options, *own.argv)) for s in of_interpreter.starts)
    return replace(of_interpreter, starts=starts).with_files([_package(real)])


def _interpreter(script: Path) -> tuple[Path | None, list[str]]:
    """A script's interpreter and its options. None for a binary, or if the sandbox must find it."""
    with script.open("rb") as file:
        head = decode(file.read(1024))
    if not head.startswith("#!"):
        return None, []
    # An installer that can't fit a venv's Python in the first line names it in the second.
    if "\n'''exec' " in head and (script.parents[1] / "pyvenv.cfg").is_file():
        return script.with_name("python"), []
    words = head[2:].partition("\n")[0].split()
    if words and Path(words[0]).name == "env":
        words = list(dropwhile(lambda word: word.startswith("-") or "=" in word, words[1:]))
    found = locate(words[0], script.parent) if words else None
    return (None if found and found.resolve() == script else found), words[1:]


def _python(program: Path, for_script: bool) -> HarnessMounts:
    real, venv = program.resolve(), program.parent.parent.resolve()
    in_sandbox = StartCommand(("python3",))
    if program.parent.name == "shims":
        return HarnessMounts((in_sandbox,))
    if not (venv / "pyvenv.cfg").is_file():
        return HarnessMounts(
            (StartCommand((str(real),), _CAN_WORK), in_sandbox), runtimes=(real.parents[1],)
        )
    starts = [StartCommand((place_of(venv / "bin" / program.name),), _CAN_WORK)]
    for packages in venv.glob("lib/python*/site-packages") if for_script else ():
        starts.append(
            StartCommand(
                (packages.parent.name, "-I", "-S", "-c", _WITH_PACKAGES, place_of(packages))
            )
        )
    # The venv knows its Python by a path that may lead through links.
    settings = decode((venv / "pyvenv.cfg").read_bytes())
    homes = (Path(home).parent for home in re.findall(r"(?m)^home\s*=\s*(/.*?)\s*$", settings))
    runtimes = dict.fromkeys((real.parents[1], *filter(Path.is_dir, homes)))
    return HarnessMounts(tuple(starts), (venv,), tuple(runtimes))


def _node(program: Path) -> HarnessMounts:
    real, in_sandbox = program.resolve(), StartCommand(("node",))
    if program.parent.name == "shims":
        return HarnessMounts((in_sandbox,))
    starts = (StartCommand((place_of(real),), ("--version",)), in_sandbox)
    return HarnessMounts(starts).with_files([real, *_own_libraries(real)])


def _own_libraries(program: Path) -> list[Path]:
    """The shared libraries that it finds beside itself, as conda's and Homebrew's builds do."""
    with suppress(OSError, subprocess.SubprocessError):
        listed = decode(subprocess.check_output(["ldd", program], stderr=subprocess.DEVNULL))
        found = re.findall(rf"=> ({re.escape(str(program.parent))}/.*) \(0x", listed)
        paths = [Path(os.path.normpath(path)) for path in found]
        return [*paths, *(path.resolve() for path in paths)]
    return []


def _package(program: Path) -> Path:
    """The npm installation that a program is part of, or else the program alone."""
    modules = next((p for p in reversed(program.parents) if p.name == "node_modules"), None)
    if modules is None:
        return program
    names = program.relative_to(modules).parts
    # A global package holds its own dependencies, so the packages beside it are not needed.
    own = modules.joinpath(*names[: 2 if names[0].startswith("@") else 1])
    return own if modules.parent.name == "lib" else modules


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    walk = (entry for entry in path.walk() if "__pycache__" not in entry[0].parts)
    return [parent / name for parent, _, names in walk for name in names]
