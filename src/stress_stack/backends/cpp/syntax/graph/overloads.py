"""From the declarations that a call can see to the one definition that it means."""

import re
from collections.abc import Sequence
from functools import cache

from stress_stack.backends.cpp.syntax import reading
from stress_stack.backends.cpp.syntax.graph.names import Entry, Names
from stress_stack.syntax.linking import AMBIGUOUS, MISSING, Unknown, only, remembered
from stress_stack.syntax.tree import child

_NOISE = re.compile(r"\w+ : : |\b(?:struct|typename) |/ \* .*?\* / ?")


class Overloads:
    """They are told apart by the number of arguments alone."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._signature = cache(_signature)
        self._counts = cache(_counts)

    def chosen(self, seen: Sequence[Entry], count: int) -> Entry | Unknown:
        """A definition if there is one, else a prototype."""
        fitting = [each for each in seen if count in self._counts(each)]
        found = {self.definition(each) for each in fitting}
        if len(found) > 1 and len({self._signature(each) for each in fitting}) == 1:
            bodies = [each for each in fitting if has_body(each)]
            return only(bodies, AMBIGUOUS) if bodies else self.definition(fitting[0])
        return only(found)

    @remembered
    def definition(self, declared: Entry) -> Entry | Unknown:
        if has_body(declared):
            return declared
        unit, every = declared.item.unit, self._names.entries[declared.name]
        bodies = [each for each in every if each.sort == "function" and has_body(each)]
        bodies = [e for e in bodies if e.public or self._names.sees(e.item.unit, unit)]
        if not declared.public or "static" in reading.specifiers(unit.parsed, declared.item.node):
            bodies = [each for each in bodies if self._names.sees(each.item.unit, unit)]
        elif declared.item.kind == "declaration" and declared.scope not in self._names.entries:
            bodies = [each for each in bodies if each.public or each.item.unit is unit]
        same = [each for each in bodies if self._signature(each) == self._signature(declared)]
        if not same:
            # The types may be spelled in two ways, unless another prototype has that spelling.
            taken = {self._signature(e) for e in every if e.sort == "function" and not has_body(e)}
            size = len(reading.parameters(declared.item.node))
            same = [
                each
                for each in bodies
                if self._signature(each) not in taken
                and (
                    each.item.unit.path.endswith(".c")
                    or len(reading.parameters(each.item.node)) == size
                )
            ]
        own = [each for each in same if each.item.unit is unit]
        found = only(own or same)
        return declared if found == MISSING else found


def has_body(entry: Entry) -> bool:
    return entry.item.symbol is not None


def _signature(entry: Entry) -> str:
    return _NOISE.sub("", reading.parameter_types(entry.item.unit.parsed, entry.item.node))


def _counts(entry: Entry) -> range:
    """How many arguments it takes."""
    node, parsed = entry.item.node, entry.item.unit.parsed
    listed = [each for each in reading.parameters(node) if parsed.text(each) != "void"]
    call = reading.call_part(node)
    is_open = child(
        call and call.child_by_field_name("parameters"),
        "...",
        "variadic_parameter",
        "variadic_parameter_declaration",
    )
    needed = sum(each.type == "parameter_declaration" for each in listed)
    return range(needed, 1 << 16 if is_open else len(listed) + 1)
