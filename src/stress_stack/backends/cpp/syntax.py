"""The dialect for C and C++: stub bodies, what may be mutated, and how tests are written.

Tests may use GoogleTest, Catch2, doctest, Unity or plain `assert`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.backends.cpp import grammar
from stress_stack.backends.cpp.grammar import (
    HEADERS,
    call_part,
    declarations,
    declarators,
    declared_name,
    is_plain_c,
    parameters,
)
from stress_stack.backends.cpp.preprocessor import Token, tokens
from stress_stack.backends.cpp.resolver.references import CppResolver
from stress_stack.backends.cpp.scaffold import scaffold
from stress_stack.domain.symbols import ChoiceKind
from stress_stack.syntax.bodies import TrivialBody, by_return_type
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import (
    Dialect,
    Mutations,
    MutationSite,
    SourceFault,
    Stubs,
    TestIdioms,
)
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.mutation_rules import callee
from stress_stack.syntax.tree import Edit, Parsed, child, enclosing, holds, parts, walk

# It needs no header, and the compiler knows that it does not return.
_ABORT = "__builtin_abort()"
_THROW = 'throw "not implemented";'
_NUMBER = re.compile(
    r"(?:(?:un)?signed|long|short|int|char|float|double|\s)+|\w*(?:bool|BOOL|Bool)\w*"
    r"|(?:std::)?(?:s?size|u?int\w*|ptrdiff)_t"
)
_WARNINGS = ("function", "variable", "but-set-variable")
_FIXED = {"template_argument_list", "template_parameter_list", "static_assert_declaration"}
_FIXED |= {"array_declarator", "enumerator_list", "bitfield_clause", "sizeof_expression"}
_FIXED |= {"throw_statement", "noexcept", "decltype", "attribute_specifier", "type_definition"}
_FIXED |= {"attribute_declaration", "field_declaration", "requires_clause", "alias_declaration"}
_UNSEEN = re.compile(
    r"(?i)(?:.*[._>:])?(?:\w*assert\w*|\w*alloc\w*|reserve|log|debug|d?check\w{0,3})"
)
_ELSEWHERE = re.compile(rb"WIN(?:32|64|DOWS)|_MSC_|__APPLE__|__CYGWIN__|__MINGW|(?<!N)DEBUG")
_GROUPS = frozenset({"namespace_definition", "linkage_specification"})
_SELF_REGISTERING = re.compile(
    rb'(TEST(?:_F|_P)?\(\s*\w+,\s*\w+)|(?:TEST_CASE|SCENARIO)\(\s*"(?:[^"\\]|\\.)*'
)
_FRAMEWORKS = re.compile(r"gtest|gmock|unity|catch|doctest")


def syntax() -> SyntaxEngine:
    return SyntaxEngine(CPP)


def _result_type(parsed: Parsed, function: Node) -> str:
    """A function's return type, without `const`. A constructor's is `void`."""
    if trailing := child(call_part(function), "trailing_return_type"):
        return parsed.text(trailing).removeprefix("->").strip()
    if cast := re.search(
        r"\boperator\s+(?!new|delete)([^(]*\w[^(]*)", parsed.text(declared_name(function))
    ):
        return cast[1].strip()
    return _type_of(parsed, function) or "void"


def _type_of(parsed: Parsed, node: Node) -> str:
    signs = {"pointer_declarator": "*", "array_declarator": "*", "reference_declarator": "&"}
    return parsed.field(node, "type") + "".join(signs.get(n.type, "") for n in declarators(node))


def _mentions(parsed: Parsed, function: Node) -> list[str]:
    """An expression that uses each parameter, so that the compiler does not warn of it."""
    listed = (n for n in grammar.parameters(function) if not n.type.startswith("variadic"))
    return [f"(void){parsed.text(name)}" for name in map(declared_name, listed) if name]


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    node = function.node
    mentions, kind = _mentions(parsed, node), _result_type(parsed, node)
    lead = [f"{mention};" for mention in mentions]
    head = parsed.between(function.start, (function.body or node).start_byte)
    if re.search(r"constexpr", head, re.IGNORECASE):
        # A constant expression must be possible, and C++11 allows a single statement.
        guard = f"__builtin_is_constant_evaluated() ? (void)0 : {_ABORT}"
        if kind == "void":
            return [*lead, f"{guard};"]
        value = "nullptr" if kind.endswith("*") else "{}"
        value = f"{kind}{value}" if re.fullmatch(r"[\w:]+(?:<.*>)?", kind) else "0"
        if kind.endswith("&"):
            value = f"*static_cast<{kind.rstrip('& ')}*>(nullptr)"
        return [f"return {', '.join([*mentions, f'({guard})', value])};"]
    abort = f"{_ABORT}; /* not implemented */"
    if is_plain_c(path, parsed) or re.search(r'(?i)noexcept|throw|~|extern "C"', head):
        return [*lead, abort]
    # An exception fails one test and lets the rest run, but not every build allows them.
    if re.search(rb"^\s*throw \w", parsed.source, re.MULTILINE):
        return [*lead, _THROW]
    return [*lead, "#ifdef __cpp_exceptions", _THROW, "#endif", abort]


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    ways = _ways(path, parsed, function)
    if "constexpr" in grammar.specifiers(parsed, function.node):
        mentions = "".join(f"{each}, " for each in _mentions(parsed, function.node))
        for way, lines in ways.items():
            if lines and re.fullmatch(r"return \w+;", lines[-1]):
                ways[way] = [lines[-1].replace("return ", f"return {mentions}")]
    return ways


def _ways(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    node = function.node
    lead, kind = [f"{each};" for each in _mentions(parsed, node)], _result_type(parsed, node)
    if kind == "void":
        return {TrivialBody.ZERO: lead}
    is_c, ways = is_plain_c(path, parsed), {}
    if kind.endswith("*"):
        ways[TrivialBody.ZERO] = [*lead, "return 0;" if is_c else "return {};"]
    elif _NUMBER.fullmatch(kind):
        ways = {TrivialBody.ZERO: [*lead, "return 0;"], TrivialBody.ONE: [*lead, "return 1;"]}
    elif is_c:
        ways[TrivialBody.ZERO] = [f"static {kind} nothing;", *lead, "return nothing;"]
    elif kind.endswith("&"):
        if "*this" in parsed.text(function.body) and kind[:-1] in function.name.split("."):
            ways[TrivialBody.ZERO] = [*lead, "return *this;"]
    elif not re.match(r"auto\b|decltype\(auto", kind):
        ways[TrivialBody.ZERO] = [*lead, "return {};"]
    is_const = "const" in grammar.specifiers(parsed, node)
    for each in reversed(grammar.parameters(node)):
        given, name = _type_of(parsed, each), declared_name(each)
        is_copied = not kind.endswith(("*", "&"))
        fits = given.rstrip("&") == kind if is_copied else given == kind
        if (
            name
            and fits
            and (is_copied or is_const or "const" not in grammar.specifiers(parsed, each))
        ):
            ways[TrivialBody.ECHO] = [*lead, f"return {parsed.text(name)};"]
    return ways


def _silence_unused(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """Silence warnings of names that lost their last use, since warnings may be errors.

    That is done for the whole file, so that nothing points at the helpers of the answer.
    """
    warnings: list[str] = []
    if _unused_names(after) - _unused_names(before):
        warnings += _WARNINGS
    if _unused_parameters(after) > _unused_parameters(before):
        warnings.append("parameter")
    if not path.endswith(HEADERS) and _unused_macros(after) - _unused_macros(before):
        warnings.append("macros")
    lines = (f'#pragma GCC diagnostic ignored "-Wunused-{kind}"\n' for kind in warnings)
    if text := b"".join(line for line in map(after.encode, lines) if line not in after.source):
        every = tokens(after.source)
        is_included_first = every and every[0].directive[0] and after.begins_line(every[0].start)
        at = after.line_start(every[0].start) if is_included_first else after.top
        yield Edit(at, at, text)


def _unused_names(parsed: Parsed) -> set[bytes]:
    """The file-local names that are not read outside their own declarations."""
    own: dict[bytes, list[Node]] = {}
    for each in declarations(parsed):
        if not each.public and not each.owners:
            for declarator in each.node.children_by_field_name("declarator"):
                name = [declarator, *declarators(declarator)][-1]
                own.setdefault(parsed.raw(name), []).append(each.node)
    unused = set(own)
    for node in walk(parsed.root):
        if node.type.endswith("identifier") and (word := parsed.raw(node)) in unused:
            outer = node.parent or node
            is_set = outer.type == "assignment_expression" and outer.children[0] == node
            if not is_set and not any(holds(declaration, node) for declaration in own[word]):
                unused.remove(word)
    return unused


def _unused_parameters(parsed: Parsed) -> int:
    functions = (each.node for each in declarations(parsed))
    return sum(
        parsed.source.find(parsed.raw(name), name.end_byte, node.end_byte) < 0
        for node in functions
        if node.type == "function_definition"
        for name in filter(None, map(declared_name, parameters(node)))
    )


def _unused_macros(parsed: Parsed) -> set[bytes]:
    every = tokens(parsed.source)
    defined = (tokens(rest)[:1] for word, rest in (n.directive for n in every) if word == b"define")
    return {name.text for first in defined for name in first} - {token.text for token in every}


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind in _FIXED or kind.startswith("preproc"):
        return True
    if outer and outer.type == "case_statement" and outer.child_by_field_name("value") == node:
        return True
    if kind == "number_literal" and _may_be_null(parsed, node):
        return True
    if any(
        start <= node.start_byte and node.end_byte <= end
        for start, end in _maybe_not_compiled(parsed)
    ):
        return True
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _may_be_null(parsed: Parsed, number: Node) -> bool:
    place = number.parent.type if number.parent and parsed.text(number) == "0" else ""
    if place == "return_statement":
        return _result(parsed, number).endswith("*")
    return place in ("argument_list", "initializer_list", "cast_expression")


@lru_cache(maxsize=32)
def _maybe_not_compiled(parsed: Parsed) -> tuple[tuple[int, int], ...]:
    """The branches that may well not be compiled: for another system, or inside a function."""
    spans = []
    opened: list[Token] = []
    for token in tokens(parsed.source):
        word = token.directive[0]
        if opened and word.startswith((b"el", b"endif")):
            first = opened.pop()
            kind, condition = first.directive
            around = parsed.root.descendant_for_byte_range(first.end, token.start)
            is_inside = around is not None and enclosing(around, ("function_definition",))
            is_negated = kind.endswith(b"ndef") or condition.startswith(b"!")
            if is_inside or (_ELSEWHERE.search(condition) and not is_negated):
                spans.append((first.start, token.end))
        if word.startswith((b"if", b"el")):
            opened.append(token)
    return tuple(spans)


def _result(parsed: Parsed, node: Node) -> str:
    function = enclosing(node, ("function_definition", "lambda_expression"))
    is_known = function is not None and function.type == "function_definition"
    return _result_type(parsed, function) if function and is_known else ""


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    kind = _result(parsed, node) if node.type == "return_statement" else ""
    if kind.endswith("*") or _NUMBER.fullmatch(kind):
        zero = "false" if kind == "bool" else "0"
        for word in ("NULL", "nullptr") if kind.endswith("*") else ():
            zero = word if re.search(rb"\b%s\b" % word.encode(), parsed.source) else zero
        yield from ((each, zero) for each in parts(node))


def _inside(parsed: Parsed, node: Node) -> Node | None:
    if node.type == "compound_statement":
        # `TEST_CASE("title") { ... }` reads as a call and then a block.
        is_local = node.parent is not None and node.parent.type == "compound_statement"
        return None if is_local else node
    holders = {"function_definition", *_GROUPS}
    return node.child_by_field_name("body") if node.type in holders else None


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type == "template_declaration":
        node = node.named_children[-1]
    if grammar.record_of(node):
        yield grammar.record_name(parsed, node)
    if node.type in ("preproc_def", "preproc_function_def", "alias_declaration", "enum_specifier"):
        yield parsed.field(node, "name")
    elif node.type in ("declaration", "type_definition", "function_definition"):
        is_typed = node.child_by_field_name("type") is not None
        for each in node.children_by_field_name("declarator") if is_typed else ():
            yield parsed.text([each, *grammar.declarators(each)][-1])


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    path = parsed.field(node, "path")
    if path.startswith('"') and not _FRAMEWORKS.search(path):
        yield f"#include {path}"


def _renamed(parsed: Parsed, test: Node, number: int) -> Iterator[Edit]:
    """Only a macro registers a test by itself. A plain function's copy would never be called."""
    header = test.prev_named_sibling if test.type == "compound_statement" else test
    if found := header and _SELF_REGISTERING.match(parsed.source, header.start_byte):
        ending = b"_derived_%d" if found[1] else b" (derived %d)"
        yield Edit(found.end(), found.end(), ending % number)


def _choices(site: MutationSite) -> Iterator[tuple[ChoiceKind, SourceFault]]:
    if site.node.type == "call_expression" and site.parent.type == "throw_statement":
        kind = site.node.child_by_field_name("function")
        if kind and site.text(kind).startswith("std::"):
            other = "logic" if "runtime" in site.text(kind) else "runtime"
            yield ChoiceKind.ERROR, site.become(kind, f"std::{other}_error")


_STUBS = Stubs(failing=_failing, trivial=by_return_type(_trivial), settle=_silence_unused)


_MUTATIONS = Mutations(
    is_fixed=_is_fixed,
    emptied=_emptied,
    opposites=(("min", "max"), ("floor", "ceil"), ("tolower", "toupper"), ("front", "back")),
)


_IDIOMS = TestIdioms(
    blocks=frozenset({"compound_statement"}),
    loops=frozenset({"for_statement", "for_range_loop", "while_statement"}),
    groups=_GROUPS,
    lists=frozenset({"initializer_list"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    check=(
        r"\b(?:Expect|Assert|Check|Verify)[A-Z]\w*\("
        r"|\b(?:abort\(|exit\((?!0)|return (?:-?1|EXIT_FAILURE);)"
    ),
    mutable_argument="&",
    indivisible=r"\bEXPECT_CALL\(",
    set_up=r"INSTANTIATE_TEST|void setUp\((?:void)?\)\s*\{\s*[^\s}]",
    renamed=_renamed,
)


CPP = Dialect(
    name="cpp",
    suffixes=(".c", ".cc", ".cpp", ".cxx", ".c++", *grammar.HEADERS),
    parse=grammar.parse,
    read_definitions=grammar.definitions,
    bindings=grammar.bindings,
    stubs=_STUBS,
    mutations=_MUTATIONS,
    strings=frozenset({"string_literal", "raw_string_literal"}),
    declarers=frozenset(
        {"declaration", "field_declaration", "init_declarator", "pointer_declarator"}
        | {"array_declarator", "function_declarator", "type_definition", "alias_declaration"}
        | {"parameter_declaration", "enumerator", "preproc_def", "preproc_function_def"}
    ),
    is_import=grammar.is_import,
    # The grammar can't tell `f(a * b)` or `T x(y)` from a declaration.
    variables=frozenset({"identifier", "type_identifier"}),
    is_member=grammar.is_member,
    choices=_choices,
    idioms=_IDIOMS,
    resolver=CppResolver,
    scaffold=scaffold,
)
