"""The dialect for Python: stub bodies and vocabulary, with the hooks from the files beside it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.definitions import definitions
from stress_stack.backends.python.grammar.parser import parse
from stress_stack.backends.python.resolver.modules import SUFFIXES
from stress_stack.backends.python.resolver.references import PythonResolver
from stress_stack.backends.python.scaffold import scaffold
from stress_stack.backends.python.syntax.equivalence import normal_form
from stress_stack.backends.python.syntax.examples import example
from stress_stack.backends.python.syntax.mutations import MUTATIONS
from stress_stack.backends.python.syntax.paraphrase import PythonParaphraser
from stress_stack.backends.python.syntax.slicing import declared, read_test
from stress_stack.domain.symbols import ChoiceKind, SymbolKind
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import (
    Dialect,
    MutationSite,
    SourceFault,
    Statements,
    Stubs,
    TestIdioms,
)
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.queries import Queries
from stress_stack.syntax.tree import Parsed, parts

_QUERIES = Queries(Path(__file__).parents[1] / "queries")
_PERCENT_FIELD = re.compile(r"%(?:\([^)]*\))?[-#0 +]*[\d*]*(?:\.[\d*]+)?[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")
_LIKELY_FIELD = re.compile(r"%(?:\(\w+\))?[srd]|\{[\w.]*(?:![rsa])?(?::[^{}\s]*)?\}")
_CONSTANTS = ("None", "True", "False", "0", '""', "[]", "{}")
_PLACEHOLDER = re.compile(r"\.\.\.|raise NotImplementedError(\(\))?")
_SPELLINGS = {"": "None", "''": '""', "list()": "[]", "dict()": "{}", "str()": '""'}


def syntax() -> SyntaxEngine:
    return SyntaxEngine(PYTHON)


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    # An import may call a generator, or run a decorator that checks that the function is one.
    return ["raise NotImplementedError", *["yield"] * nodes.is_generator(function.node)]


def _trivial(
    path: str, parsed: Parsed, functions: Sequence[Definition]
) -> dict[str, list[Statements]]:
    """Each constant, and each parameter. A function that lacks the parameter returns None."""
    ways = {f"return {value}": [value] * len(functions) for value in _CONSTANTS}
    rows = [_parameters(parsed, function) for function in functions]
    for position in range(max(map(len, rows), default=0)):
        values = [row[position] if position < len(row) else "None" for row in rows]
        names = " or ".join(dict.fromkeys(value for value in values if value != "None"))
        if names:
            label = f"return {names}"
            ways[f"{label} (parameter {position})" if label in ways else label] = values
    return {way: [[f"return {value}"] for value in values] for way, values in ways.items()}


def _parameters(parsed: Parsed, function: Definition) -> list[str]:
    """Their names. The receiver, or else "None", is first, so functions and methods line up."""
    names = nodes.parameter_names(parsed, function.node)
    marks = [nodes.last_name(parsed, mark) for mark in nodes.decorators(function.node)]
    is_bound = function.kind is SymbolKind.METHOD and "staticmethod" not in marks
    return names if is_bound else ["None", *names]


def _is_already(parsed: Parsed, function: Definition, body: Statements) -> bool:
    """An overload, or a method left to subclasses, has no work that a trivial body could skip."""
    code = [parsed.text(each) for each in nodes.body_of(function.node) if not nodes.is_prose(each)]
    if len(code) == 1 and _PLACEHOLDER.fullmatch(code[0]):
        return True
    value = _returned(parsed, function.node)
    return value is not None and body == [f"return {value}"]


def _returned(parsed: Parsed, function: Node) -> str | None:
    """The value, if all that the body does is to return it."""
    for statement in nodes.body_of(function):
        if statement.type == "return_statement":
            value = "".join(parsed.text(nodes.unwrapped(each)) for each in parts(statement))
            return _SPELLINGS.get(value, value)
        if statement.type not in ("pass_statement", "ellipsis") and not nodes.is_prose(statement):
            return None
    return "None"


@lru_cache(maxsize=8)
def _foreign_names(parsed: Parsed) -> frozenset[int]:
    return frozenset(name.start_byte for name in _QUERIES.captures("foreign_names", "name", parsed))


def _string_texts(parsed: Parsed, literal: Node, parent: Node) -> Iterator[str]:
    """A format counts as the text between its fields. Adjacent literals count as one string."""
    if parent.type == "concatenated_string":
        return
    if parent.type == "parenthesized_expression":
        literal_or_brackets, parent = parent, parent.parent or parent
    else:
        literal_or_brackets = literal
    is_first = parent.start_byte == literal_or_brackets.start_byte
    for piece in nodes.string_pieces(parsed, literal):
        if is_first and parsed.field(parent, "operator") == "%":
            for part in _PERCENT_FIELD.split(piece.replace("%%", "\0")):
                yield part.replace("\0", "%")
        elif is_first and parsed.field(parent, "attribute") in ("format", "format_map"):
            for part in _BRACE_FIELD.split(piece.replace("{{", "\0")):
                yield part.replace("\0", "{").replace("}}", "}")
        else:
            # It may be a template that is filled in elsewhere, or text that only looks like one.
            yield piece
            yield from _LIKELY_FIELD.split(piece)


def _choices(site: MutationSite) -> Iterator[tuple[ChoiceKind, SourceFault]]:
    node = site.node
    if node.type == "raise_statement" and parts(node):
        raised = parts(node)[0]
        kind = raised.child_by_field_name("function") or raised
        if site.text(kind).rpartition(".")[2][:1].isupper():
            yield ChoiceKind.ERROR, site.become(kind, "Exception")
    elif node.type == "for_statement" and not site.text().startswith("async"):
        if items := node.child_by_field_name("right"):
            yield ChoiceKind.ORDER, site.become(items, f"[*({site.text(items)})][::-1]")
    elif node.type == "call" and site.parsed.field(node, "function") == "sorted":
        yield ChoiceKind.ORDER, site.become(node, f"{site.text()}[::-1]")


PYTHON = Dialect(
    name="python",
    suffixes=SUFFIXES,
    parse=parse,
    read_definitions=definitions,
    stubs=Stubs(failing=_failing, trivial=_trivial, is_already=_is_already),
    strings=nodes.STRINGS,
    mutations=MUTATIONS,
    is_import=lambda parsed, node: node.type in nodes.IMPORTS,
    is_docstring=lambda node, parent: parent.type in nodes.SUITES and nodes.is_prose(node),
    counts_layout=True,
    normal_form=normal_form,
    foreign_names=_foreign_names,
    string_texts=_string_texts,
    paraphraser=PythonParaphraser,
    choices=_choices,
    idioms=TestIdioms(declared=declared),
    read_test=read_test,
    example=example,
    resolver=PythonResolver,
    scaffold=scaffold,
)
