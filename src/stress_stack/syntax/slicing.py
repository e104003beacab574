"""The statements that some checks of a test need before them."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from stress_stack.syntax.checks import CHECK_NAME, Reading, holding, statements

_CALL = re.compile(r"((?:[\w$]++(?:\.|->))*+)([\w$]++)\s*\((?=([^()]*+))")
_WORDS = re.compile(r"[A-Z]?[a-z]+")
_CHANGES = re.compile(
    r"add|append|insert|push|pop|put|set|setup|setenv|remove|delete|detach|replace|clear|reset"
    r"|next|advance|read|write|scan|send|store|update|register|init|start|open|close|load|parse"
    r"|decode|unmarshal|sort|merge|apply|take|flush|create"
)
_ASSIGNED = re.compile(r"([\w$]+(?:, *[\w$]+)*) *=(?![=>])(.*)", re.DOTALL)
_HELPER = re.compile(r"(?!\w*(?i:assert|check|test|verify|valid|equal|expect|compare))\w+\(t,(.*)")
_NOISE = re.compile(r"\w+\.(?:Parallel|Helper|Logf?)\(|(\w+) := \1$|;$")


def needed(test: Reading, lines: Iterable[int]) -> set[Node]:
    """Statements at any depth. One whose block has none of them is shown whole."""
    kept: set[Node] = set()
    for line in lines:
        for path in _targets(test, line):
            kept.update(_slice(test, path))
    return kept


def _targets(test: Reading, line: int) -> list[list[Node]]:
    """For a statement that is no check, also the first check after it that looks at its result."""
    path = _path(test, line)
    if not path or test.has_check(path[-1]):
        return [path] if path else []
    made = set(test.dialect.habits.declared(test.parsed, path[-1]))
    for check in test.checks():
        is_later = check.start_byte > path[-1].start_byte and test.has_check(check)
        if is_later and (not made or made & test.names(check)):
            return [path, _path(test, test.parsed.line(check.start_byte))]
    return [path]


def _path(test: Reading, line: int) -> list[Node]:
    path: list[Node] = []
    around = test.body
    while node := holding(test.parsed, around, line):
        path.append(node)
        around = statements(test.opened(node))
    return path


def _slice(test: Reading, path: list[Node]) -> list[Node]:
    habits, parsed = test.dialect.habits, test.parsed
    blocks = [test.body, *(statements(test.opened(node)) for node in path[:-1])]
    own = {name for block in blocks for node in block for name in habits.declared(parsed, node)}
    kept = list(path)
    wanted: set[str] = set()
    undeclared: set[str] = set()
    for node, block in reversed(list(zip(path, blocks, strict=True))):
        inner = test.opened(node) if node != path[-1] else None
        code = test.code(node, inner.start_byte if inner else None)
        wanted |= _reads(code, set(habits.declared(parsed, node)))
        for earlier in reversed(block[: block.index(node)]):
            code, declared = test.code(earlier), set(habits.declared(parsed, earlier))
            assignment = None if declared else _ASSIGNED.match(code)
            assigned = set(re.findall(r"[\w$]+", assignment[1])) if assignment else set()
            if _NOISE.match(code) or _is_section(test, earlier):
                continue
            if declared & (wanted | undeclared) or assigned & wanted:
                is_needed = True
            elif declared or assigned & own or test.has_check(earlier):
                is_needed = _changes(code, wanted, habits.lends) or _prepares(code, wanted & own)
            else:
                touched = _reads(code, set()) & own
                is_needed = not touched or bool(touched & wanted)
            if is_needed:
                kept.append(earlier)
                undeclared = (undeclared | assigned) - declared
                wanted = (wanted - declared - assigned) | _reads(code, declared | assigned)
    return kept


def _reads(code: str, bound: set[str]) -> set[str]:
    """`x = f(x)` needs an earlier `x`."""
    words = re.findall(r"(?<![\w$.])[\w$]+|(?<=\.\.)[\w$]+", code)
    return {word for word in set(words) if word not in bound or words.count(word) > 1}


def _changes(code: str, wanted: set[str], lends: str) -> bool:
    """Whether a call looks as if it changes what is wanted, as `cart.add(1)` and `f(&cart)` do."""
    for owner, name, given in _CALL.findall(code):
        touched = re.findall(rf"{lends}(\w+)", given)
        if any(_CHANGES.fullmatch(word.lower()) for word in _WORDS.findall(name)):
            touched = re.findall(r"(?<![\w$])[^\W\d][\w$]*", f"{owner} {given}")
        if not CHECK_NAME.search(name) and not wanted.isdisjoint(touched):
            return True
    return False


def _prepares(code: str, variables: set[str]) -> bool:
    """A helper that is handed the test may only set things up."""
    found = _HELPER.match(code)
    return found is not None and not variables.isdisjoint(_reads(found[1], set()))


def _is_section(test: Reading, node: Node) -> bool:
    """Catch2 and doctest run each section by itself. Its header reads as a statement."""
    header = node.prev_named_sibling if node.type == "compound_statement" else node
    return test.parsed.text(header).startswith(("SECTION(", "SUBCASE("))
