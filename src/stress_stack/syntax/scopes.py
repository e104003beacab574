"""Which local each name in a file refers to."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from stress_stack.syntax.definitions import Binding
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.tree import Parsed, walk


@dataclass(frozen=True)
class Scopes:
    bindings: dict[int, Binding]
    """The binding of each name that declares a local or refers to one, by the name's offset."""
    uses: dict[Binding, list[Node]]
    """The names that refer to each local, without its declaration."""
    free: dict[str, list[Node]]
    """Every other name, members and types included."""


@lru_cache(maxsize=8)
def scopes(dialect: Dialect, parsed: Parsed) -> Scopes:
    by_name: dict[bytes, list[Binding]] = defaultdict(list)
    found = Scopes({}, {}, {})
    names = []
    for node in walk(parsed.root):
        if is_name(node):
            names.append(node)
        elif node.child_count:
            for binding in dialect.bindings(parsed, node):
                by_name[parsed.raw(binding.node)].append(binding)
                found.bindings[binding.node.start_byte] = binding
                found.uses[binding] = []
    for waiting in by_name.values():
        waiting.sort(key=lambda each: (-each.start, each.end))
    entered: dict[bytes, list[Binding]] = defaultdict(list)
    for node in names:
        at, name = node.start_byte, parsed.raw(node)
        if at in found.bindings:
            continue
        nearest = _nearest(by_name[name], entered[name], at)
        if nearest and node.type in dialect.variables and not dialect.is_member(parsed, node):
            found.bindings[at] = nearest
            found.uses[nearest].append(node)
        else:
            found.free.setdefault(parsed.text(node), []).append(node)
    return found


def _nearest(waiting: list[Binding], entered: list[Binding], at: int) -> Binding | None:
    """The innermost binding at an offset. Offsets must come in order, as the lists are used up."""
    while waiting and waiting[-1].start <= at:
        entered.append(waiting.pop())
    while entered and entered[-1].end <= at:
        entered.pop()
    return entered[-1] if entered else None


def is_name(node: Node) -> bool:
    return not node.child_count and node.type.endswith(("identifier", "identifier_pattern"))


def is_declared(dialect: Dialect, name: Node) -> bool:
    """Whether the name is being declared here, and not used."""
    outer = name.parent
    if outer is None or outer.type not in dialect.declarers:
        return False
    return name in outer.children_by_field_name("name") + outer.children_by_field_name("declarator")
