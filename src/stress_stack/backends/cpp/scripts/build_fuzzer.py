"""Build one file's fuzz target with clang, and link what it needs of the project's other files.

CMake only says how each file is compiled. Its own targets would need a `main`, and may not link
with sanitizers.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_HERE = Path(__file__).parent
# The system's headers and libraries are the ones that the project was configured with.
_CLANG = ("--no-default-config", "--sysroot=/", "--gcc-toolchain=/usr", "-w")
_CHECKS = "address,undefined"
_FLAGS = (
    *("-g", "-O1", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"),
    *("-fno-sanitize=function,vptr", "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"),
    *("-Dmain=hunted_main", "-Wno-everything"),
)
_KEPT_FLAG = re.compile(r"-[DUI].|-std=|-f(un)?signed-char|-m(sse|ssse|avx|aes|bmi|pclmul|arch=)")
_WITH_VALUE = ("-I", "-isystem", "-iquote", "-include", "-D")
_LIBRARY = re.compile(r"(?<!\S)(-l[\w+.-]+|/(?:usr|opt)/\S+\.(?:so[\d.]*|a))(?!\S)")


def main() -> int:
    settings = json.loads((_HERE / "settings.json").read_bytes())
    work, file, own = Path(settings["work"]), settings["file"], settings["own"]
    units, libraries = _from_cmake(settings["configure"], work / "cmake")
    includes = [f"-I{folder}" for folder in settings["includes"]]
    if not units:
        units = dict.fromkeys(own, includes)
    alike = [units[path] for path in own if path in units and _is_c(path) == settings["is_c"]]
    flags = units.pop(file, None) or [*(alike[0] if alike else ()), *includes]
    flags = [*flags, "-include", str(_HERE / "prelude.h")]
    if said := _compile(file, flags, work / "target.o", settings["is_c"]):
        return _failed(said)
    objects = [work / f"{number}.o" for number in range(len(units))]
    errors: list[str] = []
    # Vendored and generated code is compiled only if the project's own is not enough.
    for is_own in (True, False):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            wanted = [(p, o) for p, o in zip(units, objects) if (p in own) == is_own]
            errors += pool.map(lambda u: _compile(u[0], units[u[0]], u[1], _is_c(u[0])), wanted)
        archive = work / f"{is_own}.a"
        _run("llvm-ar", "rcs", archive, *filter(Path.exists, objects))
        said = _run(
            *("clang++", *_CLANG, f"-fsanitize=fuzzer,{_CHECKS}", "-o", settings["program"]),
            *(work / "target.o", archive, "-Wl,--allow-multiple-definition", *libraries),
        )
        if not said:
            return 0
    return _failed("\n".join([*filter(None, errors), said]))


def _from_cmake(configure: list[str], build: Path) -> tuple[dict[str, list[str]], list[str]]:
    """Each file's flags, and the libraries from outside that anything is linked with."""
    if not configure:
        return {}, []
    if said := _run(*configure, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"):
        sys.exit(said)
    plan = (build / "build.ninja").read_text(errors="replace")
    # These targets make the generated headers and sources.
    if generated := re.findall(r"(?m)^build (cmake_object_order_depends_target_[\w.+-]+):", plan):
        _run("ninja", "-C", build, "-k", "0", *generated)
    listing = build / "compile_commands.json"
    units: dict[str, list[str]] = {}
    for unit in json.loads(listing.read_bytes()) if listing.exists() else ():
        words = shlex.split(unit["command"])
        kept = [
            word
            for before, word in zip(words, words[1:])
            if _KEPT_FLAG.match(word) or word in _WITH_VALUE or before in _WITH_VALUE
        ]
        units.setdefault(os.path.normpath(Path(unit["directory"], unit["file"])), kept)
    linked = " ".join(re.findall(r"(?m)^  LINK_LIBRARIES = (.*)", plan))
    return units, list(dict.fromkeys(_LIBRARY.findall(linked)))


def _is_c(path: str) -> bool:
    return path.endswith(".c")


def _compile(path: str, flags: list[str], made: Path, is_c: bool) -> str:
    compiler = ("clang", "-x", "c") if is_c else ("clang++", "-x", "c++")
    checks = f"-fsanitize=fuzzer-no-link,{_CHECKS}"
    return _run(*compiler, *_CLANG, *flags, checks, *_FLAGS, "-c", path, "-o", made)


def _run(*command: object) -> str:
    """What it printed, if it failed."""
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode(errors="replace") or "It failed." if done.returncode else ""


def _failed(said: str) -> int:
    print(said, file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
