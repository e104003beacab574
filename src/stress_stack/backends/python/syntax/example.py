"""A test's checks, and some of them as a snippet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from stress_stack.backends.python.syntax import literals, nodes
from stress_stack.backends.python.syntax.excerpts import excerpt
from stress_stack.backends.python.syntax.imports import Import, imports_of
from stress_stack.backends.python.syntax.parsing import Parsed, parse
from stress_stack.backends.python.syntax.resolver import BUILTINS
from stress_stack.backends.python.syntax.slicing import (
    Step,
    has_check,
    is_expectation,
    names_in,
    needed,
    step_of,
    steps_before,
)
from stress_stack.domain.symbols import Cases, Check, Example

_MAX_HELPER_LINES = 20
_OPEN = ("with_statement", "for_statement", "if_statement")
_STEP = "    "
_SET_UP = ("setUp", "setup_method", "setup")
_OF_TEST_CASE = re.compile(r"self\.(assert[A-Z_]\w*|fail\w*|subTest)")
_HARMLESS_MARKS = re.compile(r"(pytest\.)?mark\.(?!usefixtures).*|.*skip.*|.*xfail.*", re.DOTALL)


def checks(source: bytes, line: int) -> tuple[Check, ...]:
    parsed = parse(source)
    place = _place(parsed, line)
    found = []
    pending = nodes.body_of(place[1])[::-1] if place else []
    while pending:
        node = pending.pop()
        if nodes.undecorated(node).type in nodes.DEFINITIONS or not has_check(parsed, node):
            continue
        if _is_open(parsed, node):
            pending += nodes.body_of(node)[::-1]
        else:
            span = _code_range(parsed, node)
            found.append(Check(span[0], span[-1], _shape(parsed, node)))
    return tuple(found)


def example(source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
    parsed = parse(source)
    places = [place for line in lines if (place := _place(parsed, line)) and place[2]]
    places = [place for place in places if _is_showable(place[2][-1])]
    if not places:
        return None
    around, test, _ = places[0]
    given = [*_set_up(parsed, around), *_arguments(parsed, test, cases)]
    fixtures = set(nodes.parameter_names(parsed, test)).difference(*(s.binds for s in given))
    kept: set[Step] = set()
    missing: set[str] = set()
    patches = _patches(parsed, around, test)
    stands_alone = not patches
    for _, _, inner in places:
        steps = _lead_up(parsed, test, inner)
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
    code = "\n".join([*patches, *(step.text for step in (*(s for s in given if s in kept), *own))])
    missing.update(*(re.findall(r"\b[A-Z][A-Z_]+\b", patch) for patch in patches))
    members = list(_members(parsed, around, missing))
    above, unbound = _module_steps(parsed, missing)
    above, unbound = above + members, unbound - fixtures
    if sum(step.text.count("\n") + 1 for step in above) > _MAX_HELPER_LINES:
        above, unbound = [], missing - fixtures
    imports, is_complete = _imports(parsed, unbound)
    stands_alone &= is_complete and not missing & fixtures
    return Example(tuple(imports), tuple(step.text for step in above), code, stands_alone)


def _place(parsed: Parsed, line: int) -> tuple[list[Node], Node, list[Node]] | None:
    """The classes around a line, its test, and its statements down to the one to be shown."""
    around: list[Node] = []
    statements = nodes.parts(parsed.root)
    while not parsed.broken and (node := _holding(parsed, statements, line)):
        if node.type == "function_definition":
            inner: list[Node] = []
            outer = node
            while step := _holding(parsed, nodes.body_of(outer), line):
                inner.append(outer := step)
                if not _is_open(parsed, step):
                    break
            return around, node, inner
        if node.type not in nodes.COMPOUND:
            break
        around.append(node)
        statements = nodes.body_of(node)
    return None


def _holding(parsed: Parsed, statements: list[Node], line: int) -> Node | None:
    found = [each for each in statements if line in _code_range(parsed, each)]
    return nodes.undecorated(found[-1]) if found else None


def _is_open(parsed: Parsed, node: Node) -> bool:
    """Whether a part of its body can be shown under its header, without the rest."""
    has_one_branch = node.child_by_field_name("alternative") is None
    return node.type in _OPEN and has_one_branch and not is_expectation(parsed, node)


def _is_showable(node: Node) -> bool:
    return not (nodes.is_prose(node) or node.type in nodes.IMPORTS | nodes.DEFINITIONS)


def _shape(parsed: Parsed, node: Node) -> str:
    parts = nodes.walk(node, {"string"})
    return " ".join(
        parsed.text(each) if each.type == "identifier" else each.type
        for each in parts
        if each.type in ("identifier", "not_operator", "none", "true", "false")
    )


def _reads(steps: list[Step]) -> frozenset[str]:
    return frozenset[str]().union(*(step.reads for step in steps))


def _outermost(steps: set[Step]) -> list[Step]:
    """One check may need a part of a statement that another shows whole."""

    def holds(outer: Step, inner: Step) -> bool:
        is_within = outer.span[0] <= inner.span[0] and inner.span[1] <= outer.span[1]
        return is_within and outer.span != inner.span

    distinct = {step.span: step for step in steps}.values()
    return [step for step in distinct if not any(holds(other, step) for other in distinct)]


def _code_range(parsed: Parsed, node: Node) -> range:
    return range(parsed.line(node.start_byte), parsed.line(nodes.code_end(node) - 1) + 1)


def _lead_up(parsed: Parsed, test: Node, inner: list[Node]) -> list[Step]:
    """All that runs in the test before the last of `inner`, with the headers around it."""
    steps = []
    for depth, (outer, node) in enumerate(zip([test, *inner], inner, strict=False)):
        if depth:
            steps.append(_header(parsed, outer, _STEP * (depth - 1)))
        earlier = [each for each in nodes.body_of(outer) if each.end_byte <= node.start_byte]
        steps += steps_before(parsed, earlier, _STEP * depth)
    return steps


def _header(parsed: Parsed, node: Node, indent: str) -> Step:
    end = nodes.header_end(node)
    reads: frozenset[str] = frozenset()
    binds: frozenset[str] = frozenset()
    for part in nodes.parts(node):
        if part.end_byte <= end:
            used, bound = names_in(parsed, part)
            if part == node.child_by_field_name("left"):
                used, bound = frozenset(), used
            reads, binds = reads | used, binds | bound
    return Step(
        excerpt(parsed, node, end, indent),
        reads,
        binds,
        is_header=True,
        span=(node.start_byte, end),
    )


def _set_up(parsed: Parsed, around: list[Node]) -> Iterator[Step]:
    for cls in around[-1:]:
        for method in map(nodes.undecorated, nodes.body_of(cls)):
            if method.type == "function_definition" and parsed.field(method, "name") in _SET_UP:
                own = [each for each in nodes.body_of(method) if "super(" not in parsed.text(each)]
                yield from steps_before(parsed, own, "")


def _members(parsed: Parsed, around: list[Node], wanted: set[str]) -> Iterator[Step]:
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


def _arguments(parsed: Parsed, test: Node, cases: Cases) -> Iterator[Step]:
    """Assignments for the test's parameters: its cases, and fixtures that only return."""
    parameters = nodes.parameter_names(parsed, test)
    for function in map(nodes.undecorated, nodes.parts(parsed.root)):
        name = parsed.field(function, "name")
        if function.type != "function_definition" or name not in parameters:
            continue
        body = [each for each in nodes.body_of(function) if not nodes.is_prose(each)]
        is_fixture = any(
            nodes.last_name(parsed, m) == "fixture" for m in nodes.decorators(function)
        )
        is_plain = len(body) == 1 and not nodes.parameter_names(parsed, function)
        if is_fixture and is_plain and body[0].type == "return_statement":
            yield from (_assigned(parsed, name, value) for value in nodes.parts(body[0]))
    tables = [m for m in nodes.decorators(test) if nodes.last_name(parsed, m) == "parametrize"]
    for mark in tables:
        if "indirect" not in parsed.text(mark):
            # Several tables multiply, and a case's number no longer says which row it took.
            yield from _cases(
                parsed,
                nodes.arguments(mark),
                cases if len(tables) == 1 else replace(cases, failing=(0,)),
            )


def _cases(parsed: Parsed, given: list[Node], cases: Cases) -> Iterator[Step]:
    """The first case is assigned, and the others are named in a comment."""
    table = nodes.parts(given[1]) if len(given) > 1 and given[1].type in ("list", "tuple") else []
    if not table or any(parsed.text(row)[0] == "*" for row in table):
        return
    strings = (each for each in nodes.walk(given[0]) if each.type == "string")
    names = re.findall(r"\w+", ",".join(literals.value(parsed, each) for each in strings))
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
    *steps, last = (_assigned(parsed, *pair) for pair in zip(names, rows[0], strict=True))
    others = [
        ", ".join(re.sub(r"\n\s*", " ", excerpt(parsed, v, v.end_byte)) for v in row)
        for row in rows[1:]
    ]
    comments = "".join(f"\n#   {row}" for row in others)
    comments = comments and f"\n# and likewise for these values of {', '.join(names)}:{comments}"
    yield from (*steps, replace(last, text=last.text + comments))


def _values(parsed: Parsed, case: Node, is_bare: bool) -> list[Node]:
    if case.type == "call" and nodes.last_name(parsed, case) == "param":
        values = [each for each in nodes.arguments(case) if each.type != "keyword_argument"]
        values = [] if "marks" in parsed.text(case) else values
    elif is_bare:
        values = [case]
    else:
        values = nodes.parts(case) if case.type in ("tuple", "list") else []
    return [] if any(parsed.text(each)[0] == "*" for each in values) else values


def _assigned(parsed: Parsed, name: str, value: Node) -> Step:
    code = excerpt(parsed, value, value.end_byte)
    if "\n" in code and value.type not in ("list", "tuple", "dictionary", "set", "string"):
        code = f"({code})"
    return Step(f"{name} = {code}", names_in(parsed, value)[0], frozenset({name}))


def _module_steps(parsed: Parsed, wanted: set[str]) -> tuple[list[Step], set[str]]:
    """The module's own definitions that are needed. A function may use what comes after it."""
    statements = [
        each
        for each in nodes.parts(parsed.root)
        if each.type not in nodes.IMPORTS and not nodes.is_main_guard(parsed, each)
    ]
    steps: dict[int, Step] = {}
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
    statements = [each for each in nodes.parts(parsed.root) if each.type in nodes.IMPORTS]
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


def _merged(imports: list[Import]) -> list[str]:
    lines: dict[str, str] = {}
    for each in imports:
        key = each.origin if each.member not in ("", "*") else each.statement
        lines[key] = (
            f"{lines[key]}, {each.item}" if key in lines and key == each.origin else each.statement
        )
    return list(lines.values())
