"""Choosing, of the statements before a check, those that it depends on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.excerpts import excerpt
from stress_stack.backends.python.syntax.parsing import Parsed
from stress_stack.backends.python.syntax.scopes import How, Scopes

_CHECK = re.compile(r"_?(assert|check_|verify_|fail)\w*|raises|warns|deprecated_call")
_CONSUMING = re.compile(
    r"next|pop\w*|append\w*|add|push|put|insert|remove|discard|update|setdefault|send|read\w*"
    r"|write\w*|feed|consume|advance|incr\w*|decr\w*|acquire|release|register|clear|reset"
)
_COUNTING = re.compile(
    r"\[\]|\{\}|(\w+\.)?((list|dict|set|deque)\(\)|(iter|count|cycle|\w*Mock)\(.*)"
)
_DEFERRED = nodes.COMPREHENSIONS | {"lambda"}
_CONTAINERS = ("list", "dictionary", "set")
_INTERRUPTIONS = ("print", "skip", "xfail", "skipTest")


@dataclass(frozen=True)
class Step:
    """One statement of a snippet. An attribute of `self` counts as a name, such as `self.x`."""

    text: str
    reads: frozenset[str]
    binds: frozenset[str] = frozenset()
    acts: bool = False
    """Whether it may change the objects that it reads."""
    calls: bool = False
    """Whether it calls anything, which is enough to change an object that keeps count."""
    keeps_count: bool = False
    """Whether it makes such an object: an empty container, an iterator, a class with a tally."""
    is_container: bool = False
    is_check: bool = False
    is_certain: bool = True
    """Whether it binds its names every time, so that earlier values don't matter."""
    is_header: bool = False
    """Whether all that follows is indented under it."""
    span: tuple[int, int] = (0, 0)
    """Its bytes in the file."""


def step_of(parsed: Parsed, node: Node, indent: str = "") -> Step:
    reads, binds = names_in(parsed, node)
    kind = nodes.undecorated(node).type
    is_definition = kind in nodes.DEFINITIONS
    target = node.child_by_field_name("left") if kind.endswith("assignment") else None
    stores = target is not None and target.type in ("attribute", "subscript") and not binds
    acts = stores or kind in ("call", "await", "delete_statement") or kind in nodes.BRANCHING
    if kind == "call" and nodes.last_name(parsed, node) in _INTERRUPTIONS:
        acts = False
    return Step(
        text=excerpt(parsed, node, nodes.code_end(node), indent),
        reads=reads,
        binds=binds,
        acts=acts or (kind == "assignment" and bool(_consuming_calls(parsed, node))),
        calls=not is_definition and any(_calls(node)),
        keeps_count=_keeps_count(parsed, nodes.undecorated(node)),
        is_container=kind == "assignment" and node.children[-1].type in _CONTAINERS,
        is_check=not is_definition and has_check(parsed, node),
        is_certain=kind not in nodes.BRANCHING or kind == "with_statement",
        span=(node.start_byte, nodes.code_end(node)),
    )


def steps_before(parsed: Parsed, statements: Sequence[Node], indent: str) -> list[Step]:
    """Of a check, only its calls are left: `q.pop()` of `assert q.pop() == 1`."""
    found = []
    for statement in statements:
        if nodes.is_prose(statement):
            continue
        step = step_of(parsed, statement, indent)
        if not step.is_check:
            found.append(step)
        elif is_expectation(parsed, statement) or statement.type == "assignment":
            found.append(replace(step, acts=False, is_check=False))
        elif statement.type in nodes.COMPOUND:
            found.append(replace(step, acts=bool(_consuming_calls(parsed, statement))))
        else:
            found += _effects(parsed, statement, indent)
    return found


def names_in(parsed: Parsed, node: Node) -> tuple[frozenset[str], frozenset[str]]:
    """The names that some code needs from outside, and those that it binds."""
    scopes = Scopes(parsed, node)
    reads = set()
    for use, scope in scopes.uses:
        name = parsed.text(use)
        own = scopes.top.bindings.get(name)
        # `x = f(x)` and `x += 1` need an earlier `x`; the variable of a loop does not.
        is_own = own is not None and node.type in nodes.COMPOUND and own[0].how is not How.UPDATE
        is_own = is_own and own is not None and own[0].node.start_byte < use.start_byte
        if scope.owner(name) in (None, scopes.top) and not is_own:
            parent = use.parent
            is_member = name == "self" and parent is not None and parent.type == "attribute"
            reads.add(parsed.text(parent) if is_member else name)
    stores = (parsed.text(each.node) for found in scopes.stores.values() for each in found)
    members = {name for name in stores if re.fullmatch(r"self\.\w+", name)}
    binds = {*scopes.top.bindings, *(() if node.type in nodes.COMPOUND else members)}
    if node.type == "assignment":
        right = parsed.field(node, "right")
        reads -= {name for name in members if name not in right}
    return frozenset(reads), frozenset(binds)


def has_check(parsed: Parsed, node: Node) -> bool:
    return any(
        inner.type == "assert_statement"
        or (inner.type == "call" and _CHECK.fullmatch(nodes.last_name(parsed, inner)))
        for inner in nodes.walk(node)
    )


def is_expectation(parsed: Parsed, node: Node) -> bool:
    """Whether this is a `with pytest.raises(...)` or its like."""
    return node.type == "with_statement" and has_check(parsed, nodes.parts(node)[0])


def needed(steps: Sequence[Step], target: Step) -> tuple[list[Step], set[str]]:
    """The steps that give a check its values, and the names that none of them binds."""
    missing = set(target.reads)
    counting = {name for step in steps if step.keeps_count for name in step.binds}
    if not target.calls:
        # To look at a container that the test itself wrote is to look for a change to it.
        counting |= missing & {name for step in steps if step.is_container for name in step.binds}
    reached, made_from = _touched(steps)
    kept = []
    for step, touched in reversed(list(zip(steps, reached, strict=True))):
        sources = missing.union(*(made_from.get(name, ()) for name in missing))
        changes = step.acts and (bool(touched & missing) or not (touched or step.is_check))
        changes = changes or (step.calls and bool(touched & sources & counting))
        if step.is_header or changes or step.binds & missing:
            kept.append(step)
            if step.is_certain:
                missing -= step.binds
            missing |= step.reads
    return kept[::-1], missing - {name for step in kept for name in step.binds - step.reads}


def _touched(steps: Sequence[Step]) -> tuple[list[frozenset[str]], dict[str, frozenset[str]]]:
    """The variables that each step can reach, and those that each variable was made from."""
    made_from: dict[str, frozenset[str]] = {}
    found = []
    for step in steps:
        reached = frozenset[str]().union(*(made_from.get(name, ()) for name in step.reads))
        found.append(reached)
        made_from.update({name: reached | {name} for name in step.binds})
    return found, made_from


def _effects(parsed: Parsed, check: Node, indent: str) -> Iterator[Step]:
    for part in nodes.arguments(check) if check.type == "call" else nodes.parts(check)[:1]:
        for call in _calls(part):
            if not has_check(parsed, call):
                yield replace(
                    step_of(parsed, call, indent), acts=bool(_consuming_calls(parsed, call))
                )


def _calls(node: Node) -> Iterator[Node]:
    """The outermost calls that some code makes at once."""
    if node.type == "call":
        yield node
    elif node.type not in _DEFERRED:
        yield from (each for each in nodes.walk(node, _DEFERRED | {"call"}) if each.type == "call")


def _keeps_count(parsed: Parsed, node: Node) -> bool:
    if node.type == "class_definition":
        return any(inner.type == "augmented_assignment" for inner in nodes.walk(node))
    value = nodes.assigned_value(node) if node.type == "assignment" else None
    return value is not None and (
        value.type == "generator_expression" or bool(_COUNTING.match(parsed.text(value)))
    )


def _consuming_calls(parsed: Parsed, node: Node) -> list[Node]:
    found: list[Node] = []
    for inner in nodes.walk(node, _DEFERRED):
        is_inside = bool(found) and inner.start_byte < found[-1].end_byte
        if inner.type == "call" and not is_inside:
            name = nodes.last_name(parsed, inner)
            is_method = inner.children[0].type == "attribute"
            if _CONSUMING.fullmatch(name) and (is_method or name == "next"):
                found.append(inner)
    return found
