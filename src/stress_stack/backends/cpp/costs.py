"""Roughly how much compiling a change to each file causes, from who includes it."""

from collections import Counter
from posixpath import basename

from stress_stack.backends.cpp.layout import included_by
from stress_stack.backends.cpp.runner.suffixes import SUFFIXES, UNITS
from stress_stack.domain.files import Files, Layout, Role

# Seconds for one file, and for each byte of it. A C++ test also parses its framework.
_C, _CXX, _CXX_TEST = 0.2, 0.8, 3.0
_PER_BYTE = 2e-5


def rebuild_costs(files: Files, layout: Layout) -> dict[str, float]:
    roles = {path: layout.role(path) for path in files if path.endswith(SUFFIXES)}
    code = [path for path, role in roles.items() if role in (Role.SOURCE, Role.TEST)]
    named: dict[str, list[str]] = {}
    for path in code:
        named.setdefault(basename(path), []).append(path)
    includes = {
        path: [
            other
            for name in included_by(files[path])
            for other in named.get(basename(name), ())
            if f"/{other}".endswith(f"/{name}")
        ]
        for path in code
    }
    costs: Counter[str] = Counter()
    for unit in (path for path in code if path.endswith(UNITS)):
        fixed = _CXX_TEST if roles[unit] is Role.TEST else _CXX
        seconds = _C if unit.endswith(".c") else fixed + _PER_BYTE * len(files[unit])
        for path in _reached(unit, includes):
            costs[path] += round(seconds * 10)
    return {path: tenths / 10 for path, tenths in costs.items() if roles[path] is Role.SOURCE}


def _reached(unit: str, includes: dict[str, list[str]]) -> set[str]:
    found, waiting = {unit}, [unit]
    while waiting:
        new = set(includes[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
