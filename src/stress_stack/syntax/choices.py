"""The arbitrary choices in some code, each with a variation to try the tests on."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.domain.symbols import Choice, ChoiceKind, Mutant
from stress_stack.syntax.dialect import Dialect, MutationSite, SourceFault
from stress_stack.syntax.test_outline import text_pieces
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, parts, spliced

_FIELD = r"\\.|%(?:\(\w+\))?[-#0+]*[\d*]*(?:\.[\d*]+)?[a-zA-Z]|\{[\w.]*(?:![rsa])?(?::[^{}\s]*)?\}"
_WORD_OR_FIELD = re.compile(rf"{_FIELD}|([A-Za-z]+)")
_LISTS = (
    *("list", "array", "array_expression"),
    *("literal_value", "initializer_list", "array_initializer"),
)
_RETURN = re.compile(r"\breturn\b")
_BRANCH = re.compile(r"(if|for|while|switch|match)\b")
_LOGIC = ("and", "or", "&&", "||")
_TERNARIES = ("conditional_expression", "ternary_expression")
_PLAIN_NUMBERS = (0, 1)
_CHARACTER_SET = re.compile(r"(?<!\\)\[\^?((?:\\.|[^\]\\])+)\]")
_SET_MEMBER = re.compile(r"(?:\\x\w\w|\\u\w{4}|\\.|.)(?:-(?:\\x\w\w|\\u\w{4}|\\.|.))?")
_PATTERN_CALL = re.compile(
    rb"(?:\bre\.\w+|Compile|Pattern\.compile|Regex(?:p)?(?:::new)?|RegExp)\(\s*$"
)


def choices(
    dialect: Dialect, path: str, source: bytes, lines: Collection[int]
) -> tuple[Choice, ...]:
    parsed = dialect.parse(source)
    found = (choice for site in _sites(dialect, path, parsed, lines) for choice in _at(site))
    wanted = (choice for choice in found if choice.variation.line in lines)
    return tuple(sorted(wanted, key=lambda choice: choice.variation.start))


def is_prose(text: str) -> bool:
    plain = sum(character.isalpha() or character == " " for character in text)
    return len(re.findall(r"[^\W\d]{2,}", text)) >= 2 and " " in text and plain >= 0.6 * len(text)


def reworded(text: str) -> str:
    """Other words in its place. Escapes and the fields of a format stay as they are."""
    other = _WORD_OR_FIELD.sub(lambda found: f"q{found[1][::-1]}" if found[1] else found[0], text)
    return other if other != text else f"~{text}"


def other_number(text: str) -> str | None:
    """None for 0 and 1, which are seldom anybody's choice, and for what is not plainly decimal."""
    if not re.fullmatch(r"[1-9]\d*|\d+\.\d+", text) or float(text) in _PLAIN_NUMBERS:
        return None
    return str(int(text) * 2 + 1) if text.isdigit() else str(float(text) * 2 + 1)


def _sites(
    dialect: Dialect, path: str, parsed: Parsed, lines: Collection[int]
) -> Iterator[MutationSite]:
    touches, tests = parsed.touching(lines), list(dialect.test_spans(parsed))
    pending = [parsed.root]
    while pending:
        parent = pending.pop()
        for node in filter(touches, parent.named_children):
            if not (
                node.type in COMMENTS
                or node.type in ("type", "attribute_item")
                or dialect.is_import(parsed, node)
                or dialect.is_hint(parsed, node)
                or dialect.is_docstring(node, parent)
                or any(start <= node.start_byte < end for start, end in tests)
            ):
                yield MutationSite(dialect, path, parsed, node, parent)
                pending.append(node)


def _at(site: MutationSite) -> Iterator[Choice]:
    node, dialect = site.node, site.dialect
    if node.type == "regex_pattern":
        yield from _in_pattern(site, node)
    elif node.type in dialect.strings and (pieces := text_pieces(node)):
        if _PATTERN_CALL.search(site.parsed.source, max(0, node.start_byte - 40), node.start_byte):
            yield from (choice for piece in pieces for choice in _in_pattern(site, piece))
        else:
            yield _string(site, pieces)
    elif node.type in dialect.mutations.numbers and (other := other_number(site.text())):
        yield _choice(site, ChoiceKind.NUMBER, site.become(node, other), site.text())
    elif node.type in _LISTS and len(items := parts(node)) > 1 and _is_constant(site, items):
        first, last = items[0], items[-1]
        between = site.parsed.between(first.end_byte, last.start_byte)
        swapped = site.text(last) + between + site.text(first)
        yield _choice(
            site, ChoiceKind.ORDER, SourceFault(first.start_byte, last.end_byte, swapped, "")
        )
    elif _is_guard(site, node):
        yield from _precedence(site)
    for kept, dropped in _inner_branches(site):
        variation = _mutant(site, site.become(node, site.text(kept)))
        yield Choice(ChoiceKind.CONDITION, site.text(dropped), (), variation)
    for kind, fault in dialect.choices(site):
        written = site.parsed.between(fault.start, fault.end)
        yield _choice(site, kind, fault, written.rpartition(".")[2] * (kind is ChoiceKind.ERROR))


def _is_guard(site: MutationSite, node: Node) -> bool:
    """Whether it is an `if` with no `else`, whose last statement returns."""
    inner = parts(node)[0] if node.type == "expression_statement" and parts(node) else node
    body = inner.child_by_field_name("consequence")
    is_statement = node.type in ("if_statement", "expression_statement")
    if not is_statement or body is None or inner.child_by_field_name("alternative"):
        return False
    return _RETURN.search(site.text(body).rstrip("}; \t\r\n").rpartition("\n")[2]) is not None


def _precedence(site: MutationSite) -> Iterator[Choice]:
    """A guard changes places with the next branch or loop that can return as well."""
    guard, parsed = site.node, site.parsed
    later = [each for each in parts(site.parent) if each.start_byte > guard.start_byte]
    rivals = (each for each in later[:-1] if _RETURN.search(site.text(each)))
    if (rival := next(rivals, None)) and _BRANCH.match(site.text(rival)):
        gap = parsed.between(guard.end_byte, later[0].start_byte)
        moved = parsed.between(later[0].start_byte, rival.end_byte) + gap + site.text(guard)
        condition = " ".join(site.text(guard).partition("\n")[0].split())
        # Only a test that takes the guard can tell the two orders apart.
        line = parsed.line(guard.start_byte + parsed.raw(guard).rfind(b"return"))
        told = f"`{site.brief(condition)}` came later"
        variation = Mutant(site.path, line, told, guard.start_byte, rival.end_byte, moved)
        yield Choice(ChoiceKind.PRECEDENCE, condition, (), variation)


def _inner_branches(site: MutationSite) -> list[tuple[Node, Node]]:
    """For each branch within an expression: what is left without it, and the branch."""
    node, own = site.node, parts(site.node)
    if node.type in _TERNARIES and len(own) == 3:
        first, second = node.child_by_field_name("consequence") or own[0], own[2]
        return [(first, second), (second, first)]
    if not _is_logic(node) or _ends_a_loop(node):
        return []
    left, right = own[0], own[-1]
    return [(left, right)] if _is_logic(left) else [(left, right), (right, left)]


def _is_logic(node: Node) -> bool:
    operator = node.child_by_field_name("operator")
    is_binary = node.type in ("boolean_operator", "binary_expression")
    return is_binary and operator is not None and operator.type in _LOGIC


def _ends_a_loop(node: Node) -> bool:
    """Without a part of such a condition, the code would mostly hang."""
    while node.parent and (_is_logic(node) or node.type.startswith(("parenthes", "condition_"))):
        node = node.parent
    return node.type.startswith(("while_", "do_", "for_statement", "for_clause"))


def _is_constant(site: MutationSite, items: list[Node]) -> bool:
    """Whether these are all strings or all numbers, and so can change places in any language."""
    return any(all(re.match(kind, site.text(item)) for item in items) for kind in ("[\"']", r"\d"))


def _string(site: MutationSite, pieces: list[Node]) -> Choice:
    parsed, start, end = site.parsed, pieces[0].start_byte, pieces[-1].end_byte
    written = parsed.source[start:end]

    def edited(edits: Iterator[tuple[Node, str]]) -> str:
        moved = (Edit(n.start_byte - start, n.end_byte - start, parsed.encode(t)) for n, t in edits)
        return spliced(written, moved).decode(parsed.encoding, "replace")

    holes = [n for n in site.node.named_children if n.type.endswith(("polation", "substitution"))]
    # The code in a template's holes is part of the fix, so only its conversion is told.
    marks = {
        n: "{" + "".join(re.findall(r"![rsa]|:[^{}\s]*(?=\}$)", site.text(n))) + "}" for n in holes
    }
    told = edited((n, marks[n]) for n in holes if start <= n.start_byte < end)
    before = "".join(marks[n] for n in holes if n.start_byte < start)
    value = before + told + "".join(marks[n] for n in holes if n.start_byte >= end)
    words = [
        word for piece in pieces for word in re.split(_FIELD, site.text(piece)) if word.strip()
    ]
    kind = ChoiceKind.MESSAGE if is_prose(" ".join(words)) else ChoiceKind.TEXT
    other = edited((piece, reworded(site.text(piece))) for piece in pieces)
    variation = _mutant(site, SourceFault(start, end, other, ""))
    return Choice(kind, value, tuple(word.strip() for word in words), variation)


def _in_pattern(site: MutationSite, pattern: Node) -> Iterator[Choice]:
    """Each member of a set of characters, and each word among alternatives, is a choice."""
    text = site.text(pattern)
    spans = [
        (found.start(1) + member.start(), found.start(1) + member.end())
        for found in _CHARACTER_SET.finditer(text)
        if len(members := list(_SET_MEMBER.finditer(found[1]))) > 1
        for member in members
    ]
    spans += [found.span() for found in re.finditer(r"(?<=[(:|])\w+\||\|\w+(?=\))", text)]
    for start, end in spans:
        fault = site.become(pattern, text[:start] + text[end:])
        yield Choice(ChoiceKind.TEXT, text[start:end], (), _mutant(site, fault))


def _choice(site: MutationSite, kind: ChoiceKind, fault: SourceFault, value: str = "") -> Choice:
    return Choice(kind, value, (value,) if value else (), _mutant(site, fault))


def _mutant(site: MutationSite, fault: SourceFault) -> Mutant:
    was = site.brief(site.parsed.between(fault.start, fault.end))
    description = f"`{was}` became `{site.brief(fault.replacement)}`"
    line = site.parsed.line(fault.start)
    return Mutant(site.path, line, description, fault.start, fault.end, fault.replacement)
