"""What the engine must be told about a language.

A dialect needs only a parser, its definitions, a failing body and the node types of its strings.
Every other hook has a default, which either suits the C family of grammars or does nothing.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tree_sitter import Node

from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Cases, ChoiceKind, Example, SymbolKind
from stress_stack.syntax.definitions import Binding, Definition, distinct_definitions
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.resolver import Resolver
from stress_stack.syntax.slicing import TestCode
from stress_stack.syntax.tree import Edit, Parsed, parts

type NodeTest = Callable[[Parsed, Node], bool]
type Statements = list[str]
"""A function's body, a line to each."""
type TrivialBodies = Callable[
    [str, Parsed, Sequence[Definition]], Mapping[str, Sequence[Statements | None]]
]


def _never(*arguments: object) -> bool:
    return False


def _nothing(*arguments: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Stubs:
    """The bodies that stand in for real ones. The string that a hook takes is the file's path."""

    failing: Callable[[str, Parsed, Definition], Statements]
    trivial: TrivialBodies = lambda path, parsed, functions: {}
    """For each way of doing no work, by its description: a body for each of the functions. A
    function whose body is None fails instead. See `bodies.by_return_type`."""
    settle: Callable[[str, Parsed, Parsed], Iterable[Edit]] | None = None
    """Given a file before and after it lost code, the edits that keep the latter compiling."""
    step: str = "    "
    """One level of indentation, for where the file does not show it."""
    is_already: Callable[[Parsed, Definition, Statements], bool] | None = None
    """Whether a function does just what this trivial body does. By default texts are compared."""


@dataclass(frozen=True)
class SourceFault:
    """One way to get some code wrong: the bytes from `start` to `end` become `replacement`."""

    start: int
    end: int
    replacement: str
    description: str
    at: int | None = None
    """An offset on the line that it is reported on, if `start` is not one."""


@dataclass(frozen=True)
class MutationSite:
    """A node that a mutation rule is asked about."""

    dialect: "Dialect"
    path: str
    parsed: Parsed
    node: Node
    parent: Node

    def text(self, node: Node | None = None) -> str:
        return self.parsed.text(node or self.node)

    def brief(self, code: str) -> str:
        """The code on one short line, to be quoted in a description."""
        text, style = " ".join(code.split()), self.dialect.mutations
        is_short = len(text) <= style.quote_width
        return (
            text if is_short else text[: style.quote_width - len(style.ellipsis)] + style.ellipsis
        )

    def become(self, node: Node, replacement: str, description: str = "") -> SourceFault:
        told = description or f"`{self.brief(self.text(node))}` became `{self.brief(replacement)}`"
        return SourceFault(node.start_byte, node.end_byte, replacement, told)


type MutationRule = Callable[[MutationSite], Iterable[SourceFault]]


@dataclass(frozen=True)
class Mutations:
    """Where faults may go, and which. The string that a hook takes is the file's path."""

    is_fixed: NodeTest = _never
    """Whether a change inside this node would not compile, or could not be seen by a test."""
    is_spared: Callable[[str, Parsed, Node], bool] = _never
    """Whether this node itself must stay, although its parts may change."""
    children: Callable[[Parsed, Node], list[Node]] = lambda parsed, node: parts(node)
    """The parts of a node in which to look for sites."""
    quote_width: int = 50
    ellipsis: str = "…"
    rules: Sequence[MutationRule] | None = None
    """By default those of `mutation_rules`, for which alone the remaining fields are."""

    emptied: Callable[[str, Parsed, Node], Iterable[tuple[Node, str]]] = _nothing
    """The values that this node returns, each with the zero of its type."""
    opposites: tuple[tuple[str, str], ...] = ()
    """Pairs of library functions that have the same signature."""
    numbers: frozenset[str] = frozenset(
        {"int_literal", "integer_literal", "number", "number_literal", "float_literal"}
        | {"integer", "float"}
    )
    """The node types of numeric literals."""
    calls: frozenset[str] = frozenset({"call_expression"})
    """The node types of calls. Each has what it calls in its field `function` or `name`."""
    collection_loops: frozenset[str] = frozenset(
        {"for_in_statement", "for_range_loop", "for_expression"}
    )
    """The node types of loops that end when their collection does."""


@dataclass(frozen=True, eq=False)
class TestIdioms:
    """How tests are written. With the defaults no test is found, and so none is quoted."""

    __test__ = False

    blocks: frozenset[str] = frozenset()
    """The node types whose parts are statements."""
    loops: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    """The node types that hold tests and declarations but no statements, such as a namespace."""
    lists: frozenset[str] = frozenset()
    """The node types of literals whose parts may be the rows of a table."""
    inside: Callable[[Parsed, Node], Node | None] = lambda parsed, node: None
    """The body of a test or of a group of tests, if it can be shown without its header."""
    declared: Callable[[Parsed, Node], Iterable[str]] = _nothing
    """The names that a statement declares for the code around it."""
    imports: Callable[[Parsed, Node, set[str]], Iterable[str]] = _nothing
    """The part of an import statement that is needed by code which uses these names."""
    is_support: NodeTest = lambda parsed, node: True
    """Whether a declaration is there for the tests, and so is not the code that they test."""
    check: str = "(?!)"
    """A pattern for code that fails a test, other than a call with a name like `assert_equal`."""
    mutable_argument: str = "(?!)"
    """A pattern for what is written before a variable that a call may change, such as `&`."""
    indivisible: str = "(?!)"
    """A pattern for a test that makes sense only when it is shown whole."""
    set_up: str = "(?!)"
    """A pattern for the start of a statement that prepares the tests beside it."""
    remark: Callable[[Parsed, Node], str] = lambda parsed, test: ""
    """A comment that says what a test demands outside its statements, such as a panic."""
    renamed: Callable[[Parsed, Node, int], Iterable[Edit]] = _nothing
    """The edits that give the nth copy of a test its own name. With none, no check is derived."""
    parameter_table: Callable[[Parsed, Node], Node | None] = lambda parsed, test: None
    """The list whose rows the test framework passes to a test one by one."""
    has_cells: NodeTest = _never
    """Whether a piece of a string is a row of values with commas between them."""
    needs_header: NodeTest = _never
    """Whether a test's body says too little without its header, such as its parameters."""
    has_free_blocks: bool = False
    """Whether tests may stand in a bare block, in which a copy can have a table of its own."""


def numbered_name(parsed: Parsed, function: Node, number: int) -> Iterator[Edit]:
    """`TestIdioms.renamed`, for a language whose tests are named functions."""
    if name := function.child_by_field_name("name"):
        yield Edit(name.end_byte, name.end_byte, b"_derived_%d" % number)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old: Parsed
    new: Parsed


@dataclass(frozen=True)
class Renaming:
    """Every place of one name in a file, and the ending that is added to it."""

    path: str
    places: Sequence[Node]
    suffix: bytes


class Paraphraser(Protocol):
    """What may be varied in one change without altering what it does. Its edits only insert."""

    def accepts(self, file: ChangedFile) -> bool: ...

    def vary_function(
        self, file: ChangedFile, function: Definition, previous: Node | None
    ) -> Iterable[Renaming | Edit]:
        """New local names and layout for a function that is new or differs from `previous`."""

    def vary_files(self, files: Sequence[ChangedFile]) -> Iterable[Renaming | tuple[str, Edit]]:
        """The same outside functions: the change's private names, and layout by path."""


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    suffixes: tuple[str, ...]
    parse: Callable[[bytes], Parsed]
    read_definitions: Callable[[Parsed], Iterable[Definition]]
    """In source order. Namesakes may share a name here; `definitions` tells them apart."""
    stubs: Stubs
    strings: frozenset[str]
    """The node types of string literals."""
    mutations: Mutations = field(default_factory=Mutations)

    # What is not code.
    is_import: NodeTest = _never
    is_hint: NodeTest = _never
    """Whether a node is erased before the code runs, as a type annotation is."""
    is_docstring: Callable[[Node, Node], bool] = _never
    """Whether a node, given with its parent, is documentation although it is no comment."""
    is_directive: NodeTest = _never
    """Whether a comment steers the compiler."""
    test_spans: Callable[[Parsed], Iterable[tuple[int, int]]] = _nothing
    """The offsets of code that is compiled only for tests."""
    counts_layout: bool = False
    """Whether a line of nothing but brackets, or a blank line in a string, is a line of code."""
    optional_semicolons: bool = False
    normal_form: Callable[[Parsed, Node], Sequence[Node | str | bytes]] | None = None
    """What matters of a node when two versions are compared: words, and children to be compared
    in their turn. By default it is the file's tokens."""

    # Names and literal text.
    bindings: Callable[[Parsed, Node], Iterable[Binding]] = _nothing
    """The local names that one node declares. Without them a paraphrase renames no locals."""
    variables: frozenset[str] = frozenset({"identifier"})
    """The node types of names that may refer to a local."""
    is_member: NodeTest = _never
    """Whether one of `variables` is here a part of something else, as in `a::name`."""
    declarers: frozenset[str] = frozenset()
    """The node types whose `name` or `declarator` is being declared, and not used."""
    foreign_names: Callable[[Parsed], Container[int]] | None = None
    """The offsets of the names that reach into other code. By default those are all the names
    that the file does not declare."""
    string_texts: Callable[[Parsed, Node, Node], Iterable[str]] | None = None
    """The literal pieces of a string, given with its parent. By default C's escapes are read."""
    paraphraser: Callable[["Dialect", Files, Files], Paraphraser] | None = None
    """Made from the trees before and after a change. The default goes by `bindings`."""

    choices: Callable[[MutationSite], Iterable[tuple[ChoiceKind, SourceFault]]] = _nothing
    """Other exception types and orders at one node. Strings and numbers need no hook."""

    # Tests. Give either `idioms`, or both of the others and `idioms.declared`.
    idioms: TestIdioms = field(default_factory=TestIdioms)
    read_test: Callable[[Parsed, int], TestCode | None] | None = None
    """The test that holds a line."""
    example: Callable[[Parsed, Sequence[int], Cases], Example | None] | None = None

    # Across files.
    resolver: type[Resolver] | None = None
    """Follows names precisely. Without one, the graph links `calls` by name."""
    calls: Callable[[Parsed], Iterable[Node]] = _nothing
    """The name of whatever each call in a file calls."""
    scaffold: Callable[["Dialect", Files, Files, Layout, Sequence[str]], Scaffold] | None = None
    """Without one, a commit gives no task if its tests need a new declaration in order to load."""

    def definitions(self, parsed: Parsed) -> tuple[Definition, ...]:
        return distinct_definitions(self.read_definitions, parsed)

    def functions(self, parsed: Parsed) -> list[Definition]:
        """The functions and methods that have a body and are not tests."""
        return [
            each
            for each in self.definitions(parsed)
            if each.kind is not SymbolKind.CLASS and each.body is not None and not each.is_test
        ]
