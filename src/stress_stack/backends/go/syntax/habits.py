"""How Go's tests are written: with `testing` alone, or with testify, quicktest and their like."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.go.syntax.reading import receiver_type
from stress_stack.syntax.habits import Habits
from stress_stack.syntax.tree import Parsed, parts, walk

_SPECS = ("type_spec", "type_alias", "var_spec", "const_spec")
_OUTPUT = re.compile(
    r"^\s*// *(?:unordered )?output:.*(?:\n\s*//.*)*", re.IGNORECASE | re.MULTILINE
)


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
        for spec in (each for each in walk(node, _SPECS) if each.type in _SPECS):
            yield from map(parsed.text, spec.children_by_field_name("name"))


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    for spec in (each for each in walk(node) if each.type == "import_spec"):
        path = re.sub(r"[/.]v\d+$", "", parsed.field(spec, "path").strip('"`'))
        if (parsed.field(spec, "name") or re.split("[/-]", path)[-1]) in {*names, "."} - {
            "testing"
        }:
            yield f"import {parsed.text(spec)}"


def _remark(parsed: Parsed, test: Node) -> str:
    found = _OUTPUT.search(parsed.text(test))
    is_example = parsed.field(test, "name").startswith("Example")
    return "\n".join(map(str.strip, found[0].strip().splitlines())) if found and is_example else ""


HABITS = Habits(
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
    lends="&",
    whole=r"\brecover\(\)|\.EXPECT\(\)",
    remark=_remark,
)
