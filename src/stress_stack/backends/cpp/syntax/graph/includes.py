"""The file that an `#include` names, and all that a file can see. The build is not read."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping

from tree_sitter import Node

from stress_stack.syntax.linking import COMPUTED, MISSING, OUTSIDE, Unknown, only
from stress_stack.syntax.units import Unit

_USUAL_ROOTS = ("", "include", "inc", "src")


class Includes:
    def __init__(self, units: Mapping[str, Unit]) -> None:
        self._units = units
        self._endings: dict[str, list[str]] = defaultdict(list)
        for path in units:
            words = path.split("/")
            for start in range(len(words)):
                self._endings["/".join(words[start:])].append(path)
        self.of = {
            unit: [(node, self._find(unit, node)) for node in unit.nodes("preproc_include")]
            for unit in units.values()
        }
        self._bits = {unit: 1 << place for place, unit in enumerate(units.values())}
        self._sight = self._closure()

    def sees(self, unit: Unit, other: Unit) -> bool:
        return bool(self._sight[unit] & self._bits[other])

    def _find(self, unit: Unit, include: Node) -> Unit | Unknown:
        written = unit.parsed.field(include, "path").strip().replace("\\", "/")
        name, is_quoted = written[1:-1], written.startswith('"')
        if not written.startswith(('"', "<")):
            return COMPUTED
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(unit.path), name))
        if is_quoted and beside in self._units:
            return self._units[beside]
        paths = self._endings.get(posixpath.normpath(name), [])
        if not is_quoted and "/" not in name:
            # `<time.h>` is not the project's `compat/time.h`.
            paths = [p for p in paths if posixpath.basename(posixpath.dirname(p)) in _USUAL_ROOTS]
        near = {path: len(posixpath.commonpath([path, unit.path])) for path in paths}
        best = max(near.values(), default=0)
        found = (self._units[p] for p in paths if near[p] == best and p != unit.path)
        return only(found, MISSING if is_quoted and name.startswith(".") else OUTSIDE)

    def _closure(self) -> dict[Unit, int]:
        """Files are taken after those that they include, so only cycles need another round."""
        below = {u: [f for _, f in found if isinstance(f, Unit)] for u, found in self.of.items()}
        order: list[Unit] = []
        seen: set[Unit] = set()
        pending = [(unit, False) for unit in below]
        while pending:
            unit, is_done = pending.pop()
            if is_done:
                order.append(unit)
            elif unit not in seen:
                seen.add(unit)
                pending += [(unit, True), *((each, False) for each in below[unit])]
        sight, before = dict(self._bits), None
        while sight != before:
            before = dict(sight)
            for unit in order:
                for each in below[unit]:
                    sight[unit] |= sight[each]
        return sight
