"""Some checks of a Python test as a snippet for a task's statement.

Unlike the engine's examples, which prune the test's text, this one is assembled from statements,
fixtures and parametrized cases, so that it can often be run as it stands.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.nodes import excerpt
from stress_stack.backends.python.grammar.scopes import PythonImport, imports_of
from stress_stack.backends.python.resolver.values import BUILTINS
from stress_stack.backends.python.syntax.slicing import (
    PythonStep,
    names_in,
    needed,
    read_test,
    step_of,
    steps_before,
)
from stress_stack.domain.symbols import Cases, Example
from stress_stack.syntax.tree import Parsed, parts, walk

_MAX_HELPER_LINES = 20
_STEP = "    "
_SET_UP = ("setUp", "setup_method", "setup")
_OF_TEST_CASE = re.compile(r"self\.(assert[A-Z_]\w*|fail\w*|subTest)")
_HARMLESS_MARKS = re.compile(r"(pytest\.)?mark\.(?!usefixtures).*|.*skip.*|.*xfail.*", re.DOTALL)


def example(parsed: Parsed, lines: Sequence[int], cases: Cases) -> Example | None:
    found = ((test, test.path(line)) for line in lines if (test := read_test(parsed, line)))
    places = [(test, path) for test, path in found if path and _is_showable(path[-1])]
    if not places:
        return None
    around, function = places[0][0].around, places[0][0].function
    given = [*_set_up(parsed, around), *_arguments(parsed, function, cases)]
    fixtures = set(nodes.parameter_names(parsed, function)).difference(*(s.binds for s in given))
    kept: set[PythonStep] = set()
    missing: set[str] = set()
    patches = _patches(parsed, around, function)
    stands_alone = not patches
    for _, inner in places:
        steps = _lead_up(parsed, function, inner)
        target = step_of(parsed, inner[-1], _STEP * (len(inner) - 1))
        body, unbound = needed([*given, *steps], target)
        # What a fixture is told to do, as in `monkeypatch.setenv(...)`, may matter unseen.
        told = [step for step in steps if step.acts and step.reads & fixtures and not step.is_check]
        if told:
            body, unbound = needed([*given, *steps], replace(target, reads=_reads([target, *told])))
        stands_alone &= not any(step.is_check for step in body)
        kept.update([*body, *told, target])
        missing |= unbound
    own = sorted(_outermost(kept.difference(given)), key=lambda step: step.span)
    # A loop over cases comes first, so that each case has a set-up of its own.
    lead = [step for step in given if step in kept]
    code = "\n".join(step.text for step in (*(s for s in lead if not s.is_header), *own))
    for loop in reversed([step for step in lead if step.is_header]):
        code = f"{loop.text}\n{textwrap.indent(code, _STEP)}"
    code = "\n".join([*patches, code])
    missing.update(*(re.findall(r"\b[A-Z][A-Z_]+\b", patch) for patch in patches))
    members = list(_members(parsed, around, missing))
    above, unbound = _module_steps(parsed, missing)
    above, unbound = above + members, unbound - fixtures
    if sum(step.text.count("\n") + 1 for step in above) > _MAX_HELPER_LINES:
        above, unbound = [], missing - fixtures
    imports, is_complete = _imports(parsed, unbound)
    stands_alone &= is_complete and not missing & fixtures
    definitions = [step.text for step in above]
    if any(name.startswith("self.") for step in kept for name in step.reads | step.binds):
        imports.insert(0, "import unittest")
        definitions.append("self = unittest.TestCase()")
    # A member of the test's class is shown as a plain definition, which `self` does not reach.
    return Example(tuple(imports), tuple(definitions), code, stands_alone and not members)


def _is_showable(node: Node) -> bool:
    unshown = {*nodes.IMPORTS, *nodes.DEFINITIONS, "return_statement"}
    return not (nodes.is_prose(node) or node.type in unshown)


def _reads(steps: list[PythonStep]) -> frozenset[str]:
    return frozenset[str]().union(*(step.reads for step in steps))


def _outermost(steps: set[PythonStep]) -> list[PythonStep]:
    """The steps that are not inside another, since one check may need what another shows whole."""

    def holds(outer: PythonStep, inner: PythonStep) -> bool:
        is_within = outer.span[0] <= inner.span[0] and inner.span[1] <= outer.span[1]
        return is_within and outer.span != inner.span

    distinct = {step.span: step for step in steps}.values()
    return [step for step in distinct if not any(holds(other, step) for other in distinct)]


def _lead_up(parsed: Parsed, test: Node, inner: list[Node]) -> list[PythonStep]:
    """The steps that run in the test before the last of `inner`, with the headers around it."""
    steps = []
    for depth, (outer, node) in enumerate(zip([test, *inner], inner, strict=False)):
        if depth:
            steps.append(_header(parsed, outer, _STEP * (depth - 1)))
        earlier = [each for each in nodes.body_of(outer) if each.end_byte <= node.start_byte]
        steps += steps_before(parsed, earlier, _STEP * depth)
    return steps


def _header(parsed: Parsed, node: Node, indent: str) -> PythonStep:
    end = nodes.header_end(node)
    reads: frozenset[str] = frozenset()
    binds: frozenset[str] = frozenset()
    for part in parts(node):
        if part.end_byte <= end:
            used, bound = names_in(parsed, part)
            if part == node.child_by_field_name("left"):
                used, bound = frozenset(), used
            reads, binds = reads | used, binds | bound
    return PythonStep(
        text=excerpt(parsed, node, end, indent),
        reads=reads,
        binds=binds,
        is_header=True,
        span=(node.start_byte, end),
    )


def _set_up(parsed: Parsed, around: list[Node]) -> Iterator[PythonStep]:
    for cls in around[-1:]:
        for method in map(nodes.undecorated, nodes.body_of(cls)):
            if method.type == "function_definition" and parsed.field(method, "name") in _SET_UP:
                own = [each for each in nodes.body_of(method) if "super(" not in parsed.text(each)]
                yield from steps_before(parsed, own, "")


def _members(parsed: Parsed, around: list[Node], wanted: set[str]) -> Iterator[PythonStep]:
    """The fixtures, helpers and constants of the test's class that it names."""
    for member in nodes.body_of(around[-1]) if around else ():
        node = nodes.undecorated(member)
        name = parsed.field(node, "left" if node.type == "assignment" else "name")
        if name and {name, f"self.{name}"} & wanted:
            yield step_of(parsed, member)


def _patches(parsed: Parsed, around: list[Node], test: Node) -> list[str]:
    """A comment for each decorator that may change the world that the test runs in."""
    marks = (parsed.text(mark) for node in (*around, test) for mark in nodes.decorators(node))
    return [f"# under @{' '.join(m.split())}" for m in marks if not _HARMLESS_MARKS.fullmatch(m)]


def _arguments(parsed: Parsed, test: Node, cases: Cases) -> Iterator[PythonStep]:
    """Assignments for the test's parameters: its cases, and fixtures that need no others."""
    parameters = nodes.parameter_names(parsed, test)
    for function in map(nodes.undecorated, parts(parsed.root)):
        name = parsed.field(function, "name")
        if function.type != "function_definition" or name not in parameters:
            continue
        body = [each for each in nodes.body_of(function) if not nodes.is_prose(each)]
        is_fixture = any(
            nodes.last_name(parsed, m) == "fixture" for m in nodes.decorators(function)
        )
        taken = set(nodes.parameter_names(parsed, function))
        is_plain = taken.isdisjoint(name for each in body for name in names_in(parsed, each)[0])
        if is_fixture and is_plain and body and body[-1].type == "return_statement":
            yield from steps_before(parsed, body[:-1], "")
            values = (value for value in parts(body[-1]) if parsed.text(value) != name)
            yield from (_assigned(parsed, name, value) for value in values)
    tables = [m for m in nodes.decorators(test) if nodes.last_name(parsed, m) == "parametrize"]
    strings = (n for each in nodes.body_of(test) if not nodes.is_prose(each) for n in walk(each))
    can_indent = not any(n.type == "string" and len(parsed.lines(n)) > 1 for n in strings)
    for mark in tables:
        if "indirect" not in parsed.text(mark):
            # Several tables multiply, and a case's number no longer says which row it took.
            yield from _cases(
                parsed,
                nodes.arguments(mark),
                cases if len(tables) == 1 else replace(cases, failing=(0,)),
                can_indent,
            )


def _cases(
    parsed: Parsed, given: list[Node], cases: Cases, can_indent: bool
) -> Iterator[PythonStep]:
    """A loop over the cases. If the test can't be indented, only the first is assigned."""
    table = parts(given[1]) if len(given) > 1 and given[1].type in ("list", "tuple") else []
    if not table or any(parsed.text(row)[0] == "*" for row in table):
        return
    strings = (each for each in walk(given[0]) if each.type == "string")
    names = re.findall(r"\w+", ",".join(nodes.string_value(parsed, each) for each in strings))
    is_bare = len(names) == 1 and given[0].type == "string"
    new = (at for at, row in enumerate(table) if not cases.lines.isdisjoint(parsed.lines(row)))
    chosen = [at for at in dict.fromkeys((*cases.failing, *new)) if at < len(table)]
    # Neighbouring rows are most alike, so those that fit are taken from all over the table.
    count = min(cases.most, len(chosen))
    chosen = [chosen[turn * len(chosen) // count] for turn in range(count)]
    rows = [_values(parsed, table[at], is_bare) for at in chosen]
    rows = [row for row in rows if len(row) == len(names)]
    if not rows:
        return
    if len(rows) == 1 or not can_indent:
        yield from (_assigned(parsed, *pair) for pair in zip(names, rows[0], strict=True))
        return
    texts = (", ".join(excerpt(parsed, v, v.end_byte, _STEP).lstrip() for v in row) for row in rows)
    listing = "".join(f"{_STEP}{text if len(names) == 1 else f'({text})'},\n" for text in texts)
    yield PythonStep(
        text=f"for {', '.join(names)} in [\n{listing}]:",
        reads=frozenset[str]().union(*(names_in(parsed, v)[0] for row in rows for v in row)),
        binds=frozenset(names),
        is_header=True,
    )


def _values(parsed: Parsed, case: Node, is_bare: bool) -> list[Node]:
    if case.type == "call" and nodes.last_name(parsed, case) == "param":
        values = [each for each in nodes.arguments(case) if each.type != "keyword_argument"]
        values = [] if "marks" in parsed.text(case) else values
    elif is_bare:
        values = [case]
    else:
        values = parts(case) if case.type in ("tuple", "list") else []
    return [] if any(parsed.text(each)[0] == "*" for each in values) else values


def _assigned(parsed: Parsed, name: str, value: Node) -> PythonStep:
    code = excerpt(parsed, value, value.end_byte)
    if "\n" in code and value.type not in ("list", "tuple", "dictionary", "set", "string"):
        code = f"({code})"
    return PythonStep(
        text=f"{name} = {code}", reads=names_in(parsed, value)[0], binds=frozenset({name})
    )


def _module_steps(parsed: Parsed, wanted: set[str]) -> tuple[list[PythonStep], set[str]]:
    """The module's own definitions that are needed. A function may use what comes after it."""
    statements = [
        each
        for each in parts(parsed.root)
        if each.type not in nodes.IMPORTS and not nodes.is_main_guard(parsed, each)
    ]
    steps: dict[int, PythonStep] = {}
    missing, seen = set(wanted), set[str]()
    while fresh := missing - seen:
        seen |= fresh
        for index, statement in enumerate(statements):
            if index not in steps and _concerns(parsed, statement, fresh):
                steps[index] = step_of(parsed, statement)
                missing |= steps[index].reads
    kept = [steps[index] for index in sorted(steps)]
    return kept, missing - {name for step in kept for name in step.binds}


def _concerns(parsed: Parsed, statement: Node, names: set[str]) -> bool:
    node = nodes.undecorated(statement)
    if node.type in nodes.DEFINITIONS:
        return parsed.field(node, "name") in names
    if not any(name in parsed.text(node) for name in names):
        return False
    step = step_of(parsed, node)
    first = re.match(r"\w+", step.text)
    return bool(step.binds & names) or (step.acts and first is not None and first[0] in names)


def _imports(parsed: Parsed, names: set[str]) -> tuple[list[str], bool]:
    """The imports that bind these names, and whether they bind them all."""
    statements = [each for each in parts(parsed.root) if each.type in nodes.IMPORTS]
    every = [each for statement in statements for each in imports_of(parsed, statement)]
    kept = [each for each in every if parsed.text(each.node) in names]
    unknown = names - (BUILTINS - {"__file__"}) - {parsed.text(each.node) for each in kept}
    unknown = {name for name in unknown if not _OF_TEST_CASE.fullmatch(name)}
    if unknown:
        stars = [each for each in every if each.member == "*"]
        if not stars or any(name.startswith(("self", "_")) for name in unknown):
            return _merged(kept), False
        kept += stars
    return _merged(kept), True


def _merged(imports: list[PythonImport]) -> list[str]:
    lines: dict[str, str] = {}
    for each in {each.statement: each for each in imports}.values():
        key = each.origin if each.member not in ("", "*") else each.statement
        lines[key] = (
            f"{lines[key]}, {each.item}" if key in lines and key == each.origin else each.statement
        )
    return list(lines.values())
