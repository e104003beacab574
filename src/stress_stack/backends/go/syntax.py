"""The dialect for Go: stub bodies, what may be mutated, and how tests are written.

Tests may use `testing` alone, or testify, quicktest and their like.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.go import grammar
from stress_stack.backends.go.grammar import (
    FUNCTIONS,
    SPECS,
    import_specs,
    package_name,
    qualifiers,
    receiver_type,
    typed_names,
)
from stress_stack.backends.go.resolver import GoResolver
from stress_stack.backends.go.scaffold import scaffold
from stress_stack.syntax.bodies import TrivialBody, by_return_type
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import Dialect, Mutations, Stubs, TestIdioms, numbered_name
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.mutation_rules import callee
from stress_stack.syntax.tree import Edit, Parsed, enclosing, parts, walk

_NUMBER = re.compile(r"u?int\d*|uintptr|float\d+|complex\d+|byte|rune|time\.Duration")
_NILABLE = re.compile(r"\*|\[\]|map\[|<-|(?:chan|func|interface|error|any)\b")
_UNSEEN = re.compile(r"panic|make|s?log(?:ger)?\..*|errors\.New|fmt\.Errorf|.*\.(?:Grow|Sleep)")
_OUTPUT = re.compile(
    r"^\s*// *(?:unordered )?output:.*(?:\n\s*//.*)*", re.IGNORECASE | re.MULTILINE
)


def syntax() -> SyntaxEngine:
    return SyntaxEngine(GO)


def _zero(kind: str) -> str:
    if _NUMBER.fullmatch(kind):
        return "0"
    if _NILABLE.match(kind):
        return "nil"
    return {"string": '""', "bool": "false"}.get(kind, f"*new({kind})")


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    return ['panic("not implemented")']


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    node = function.node
    results = [kind for _, kind in typed_names(parsed, node.child_by_field_name("result"))]
    if not results:
        return {TrivialBody.ZERO: []}
    given = typed_names(parsed, node.child_by_field_name("receiver"))
    given += typed_names(parsed, node.child_by_field_name("parameters"))
    echoes = {kind: name for name, kind in reversed(given) if name not in ("", "_")}
    zeros = [_zero(kind) for kind in results]
    rows = {
        TrivialBody.ONE: [{"0": "1", "false": "true"}.get(value, value) for value in zeros],
        TrivialBody.ECHO: [echoes.get(kind, _zero(kind)) for kind in results],
    }
    rows = {TrivialBody.ZERO: zeros} | {way: row for way, row in rows.items() if row != zeros}
    return {way: [f"return {', '.join(row)}"] for way, row in rows.items()}


def _without_unused_imports(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """Go refuses a file with an import that it does not use."""
    used = qualifiers(before)
    lost = used - qualifiers(after) - {"C"}
    unused = [spec for spec in import_specs(after) if package_name(after, spec, used) in lost]
    for declaration in parts(after.root):
        own = [node for node in walk(declaration, FUNCTIONS) if node.type == "import_spec"]
        if own and all(spec in unused for spec in own):
            yield _removal(after, declaration)
        else:
            yield from (_removal(after, spec) for spec in own if spec in unused)


def _removal(parsed: Parsed, node: Node) -> Edit:
    end = parsed.next_line(node.end_byte)
    rest = parsed.source[node.end_byte : end].strip()
    if parsed.begins_line(node.start_byte) and (not rest or rest.startswith(b"//")):
        start = parsed.line_start(node.start_byte)
        blank = parsed.newline
        if parsed.source.endswith(blank * 2, 0, start) and parsed.source.startswith(blank, end):
            end += len(blank)
        return Edit(start, end, b"")
    separator = re.match(rb"[ \t]*;", parsed.source[node.end_byte : end])
    return Edit(node.start_byte, node.end_byte + (separator.end() if separator else 0), b"")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind.endswith("_type") or kind in ("type_declaration", "defer_statement"):
        return True
    if kind == "assignment_statement" and parsed.field(node, "left") == "_":
        return not any(each.type == "call_expression" for each in walk(node))
    if kind == "const_declaration":
        return b"iota" in parsed.raw(node)
    # Two equal cases, or two equal keys, do not compile.
    if outer is not None and outer.type in ("expression_case", "keyed_element"):
        is_label = node == outer.named_children[0]
        return is_label and not re.search(r"[<>=!(]", parsed.text(node))
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    function = enclosing(node, FUNCTIONS) if node.type == "return_statement" else None
    if function is not None and parts(node):
        values = parts(parts(node)[0])
        results = typed_names(parsed, function.child_by_field_name("result"))
        # When an error is returned, callers ignore the other results.
        is_failure = results[-1:] and results[-1][1] == "error" and parsed.text(values[-1]) != "nil"
        pairs = list(zip(values, results, strict=True)) if len(values) == len(results) else []
        for value, (_, kind) in pairs[-1:] if is_failure else pairs:
            if not parsed.text(value).endswith("{}"):
                yield value, _zero(kind)


def _inside(parsed: Parsed, node: Node) -> Node | None:
    is_function = node.type in ("function_declaration", "method_declaration")
    return node.child_by_field_name("body") if is_function else None


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type == "short_var_declaration":
        yield from map(parsed.text, parts(node.child_by_field_name("left")))
    elif node.type == "method_declaration":
        yield receiver_type(parsed, node)
    elif node.type == "function_declaration":
        yield parsed.field(node, "name")
    elif node.type.endswith("_declaration"):
        for spec in (each for each in walk(node, SPECS) if each.type in SPECS):
            yield from map(parsed.text, spec.children_by_field_name("name"))


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    for spec in (each for each in walk(node) if each.type == "import_spec"):
        path = re.sub(r"[/.]v\d+$", "", parsed.field(spec, "path").strip('"`'))
        name = parsed.field(spec, "name") or re.split("[/-]", path)[-1]
        if name == "." or (name in names and name != "testing"):
            yield f"import {parsed.text(spec)}"


def _remark(parsed: Parsed, test: Node) -> str:
    found = _OUTPUT.search(parsed.text(test))
    is_example = parsed.field(test, "name").startswith("Example")
    return "\n".join(map(str.strip, found[0].strip().splitlines())) if found and is_example else ""


_STUBS = Stubs(
    failing=_failing, trivial=by_return_type(_trivial), settle=_without_unused_imports, step="\t"
)


_MUTATIONS = Mutations(
    is_fixed=_is_fixed,
    emptied=_emptied,
    opposites=(
        *(("HasPrefix", "HasSuffix"), ("TrimPrefix", "TrimSuffix"), ("TrimLeft", "TrimRight")),
        *(("ToLower", "ToUpper"), ("Floor", "Ceil"), ("Before", "After")),
    ),
)


_IDIOMS = TestIdioms(
    blocks=frozenset({"block"}),
    loops=frozenset({"for_statement"}),
    lists=frozenset({"literal_value"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    check=(
        r"(?<!\bfmt)(?<!\blog)(?<!\berrors)\.(?:(?:Error|Fatal)f?\((?!\))|Fail(?:Now)?\()"
        r"|\b(?:require|is|Expect)\b[.(]|\.(?:Assert|Check|Require|Expect|Equal|NoError)\w*\(.*,"
        # A helper that is handed the test, and whose result is not used.
        r"|(?m:^\s*(?:\}\.)?[\w.\[\]]+\(t[,)])|\}\.\w+\(t[,)]"
    ),
    mutable_argument="&",
    indivisible=r"\brecover\(\)|\.EXPECT\(\)",
    remark=_remark,
    renamed=numbered_name,
)


GO = Dialect(
    name="go",
    suffixes=(".go",),
    parse=grammar.parse,
    read_definitions=grammar.definitions,
    bindings=grammar.bindings,
    stubs=_STUBS,
    mutations=_MUTATIONS,
    strings=frozenset({"interpreted_string_literal", "raw_string_literal"}),
    declarers=frozenset(
        {"function_declaration", "method_declaration", "type_spec", "type_alias"}
        | {"var_spec", "const_spec", "field_declaration", "method_elem", "parameter_declaration"}
    ),
    is_import=grammar.is_import,
    is_member=grammar.is_member,
    is_directive=grammar.is_directive,
    idioms=_IDIOMS,
    resolver=GoResolver,
    scaffold=scaffold,
)
