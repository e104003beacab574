"""The dialect for Python."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.definitions import definitions
from stress_stack.backends.python.grammar.parser import parse
from stress_stack.backends.python.resolver.modules import SUFFIXES
from stress_stack.backends.python.resolver.references import PythonResolver
from stress_stack.backends.python.scaffold import scaffold
from stress_stack.backends.python.syntax.bodies import STUBS
from stress_stack.backends.python.syntax.equivalence import normal_form
from stress_stack.backends.python.syntax.examples import example
from stress_stack.backends.python.syntax.mutations import MUTATIONS
from stress_stack.backends.python.syntax.paraphrase import PythonParaphraser
from stress_stack.backends.python.syntax.slicing import read_test
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.queries import Queries
from stress_stack.syntax.tree import Parsed

_QUERIES = Queries(Path(__file__).parents[1] / "queries")
_PERCENT_FIELD = re.compile(r"%(?:\([^)]*\))?[-#0 +]*[\d*]*(?:\.[\d*]+)?[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")
_LIKELY_FIELD = re.compile(r"%(?:\(\w+\))?[srd]|\{[\w.]*(?:![rsa])?(?::[^{}\s]*)?\}")


def syntax() -> SyntaxEngine:
    return SyntaxEngine(PYTHON)


@lru_cache(maxsize=32)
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


PYTHON = Dialect(
    name="python",
    suffixes=SUFFIXES,
    parse=parse,
    read_definitions=definitions,
    stubs=STUBS,
    strings=nodes.STRINGS,
    mutations=MUTATIONS,
    is_import=lambda parsed, node: node.type in nodes.IMPORTS,
    is_docstring=lambda node, parent: parent.type in nodes.SUITES and nodes.is_prose(node),
    counts_layout=True,
    normal_form=normal_form,
    foreign_names=_foreign_names,
    string_texts=_string_texts,
    paraphraser=PythonParaphraser,
    read_test=read_test,
    example=example,
    resolver=PythonResolver,
    scaffold=scaffold,
)
