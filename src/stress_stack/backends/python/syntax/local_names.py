"""The local variables of a function that can be renamed without changing what it does."""

import re
from collections import defaultdict

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.parsing import Parsed
from stress_stack.backends.python.syntax.scopes import How, Scope, Scopes

_READS_LOCALS = re.compile(
    r"(?<![\w.])(?:locals|exec|execfile)\b|\b(?:eval|f_locals|_getframe|currentframe)\b"
    r"|\b(?:vars|dir)\(\s*\)|\binspect\.stack\b|\bco_(?:var|free|cell)\w+|\.evaluate\("
)
# Other code can see the name of a parameter, a function, a class or an imported thing.
_FIXED = (How.PARAMETER, How.DEFINITION, How.IMPORT)


def bound_names(parsed: Parsed, function: Node) -> set[str]:
    inner = Scopes(parsed, function).by_node.values()
    return {name for scope in inner for name in scope.bindings}


def renameable_locals(parsed: Parsed, function: Node) -> dict[str, list[Node]]:
    """Each such name, with all the places where it means one of those variables."""
    doc = nodes.docstring(function)
    code = parsed.between(doc.end_byte if doc else function.start_byte, function.end_byte)
    if _READS_LOCALS.search(code):
        return {}
    scopes = Scopes(parsed, function)
    reads: dict[tuple[Scope | None, str], list[Node]] = defaultdict(list)
    for node, scope in scopes.uses:
        name = parsed.text(node)
        reads[scope.owner(name), name].append(node)
    pinned = _named_in_text(parsed, function)
    pinned |= {name for each in scopes.by_node.values() if each.is_class for name in each.bindings}
    found: dict[str, list[Node]] = defaultdict(list)
    for scope in scopes.by_node.values():
        for name, bindings in scope.bindings.items():
            # A variable that nothing here reads is meant for a debugger or a test runner.
            if name in pinned or name == "_" or name.startswith("__") or not reads[scope, name]:
                continue
            if all(binding.how not in _FIXED for binding in bindings):
                found[name] += [*reads[scope, name], *(binding.node for binding in bindings)]
    return found


def _named_in_text(parsed: Parsed, function: Node) -> set[str]:
    """Names that `f"{name=}"` prints, or that a quoted hint or a query looks up."""
    found: set[str] = set()
    for node in nodes.walk(function):
        if node.type in ("interpolation", "format_expression"):
            if any(child.type == "=" for child in node.children):
                found.update(re.findall(r"\w+", parsed.text(node)))
        elif node.type == "type":
            quoted = (each for each in nodes.walk(node) if each.type == "string")
            found.update(word for each in quoted for word in re.findall(r"\w+", parsed.text(each)))
        elif node.type == "string":
            text = parsed.text(node)
            found.update(re.findall(r"\w+" if text.startswith("`") else r"(?<=@)\w+", text))
    return found
