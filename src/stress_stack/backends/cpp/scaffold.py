"""The declarations of C and C++ as scaffold items."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from posixpath import basename

from tree_sitter import Node

from stress_stack.backends.cpp import grammar
from stress_stack.backends.cpp.grammar import call_part, declared_name, is_plain_c
from stress_stack.syntax.scaffold import copy_declarations
from stress_stack.syntax.scaffold_items import (
    CopyRule,
    ScaffoldItem,
    ScaffoldRules,
    file_name,
    item_span,
)
from stress_stack.syntax.tree import Edit, Parsed, child, parts

_GROUPS = ("namespace_definition", "linkage_specification")
_ALIASES = ("type_definition", "alias_declaration")


def _read(path: str, parsed: Parsed) -> Iterator[ScaffoldItem]:
    return _items(path, parsed, parsed.root, "", True)


def _items(
    path: str, parsed: Parsed, block: Node, owner: str, is_open: bool
) -> Iterator[ScaffoldItem]:
    for outer in parts(block):
        node = outer
        while node.type in ("template_declaration", "friend_declaration") and parts(node):
            node = parts(node)[-1]
        key = " ".join(parsed.text(outer).split())
        start, end = item_span(parsed, outer, grammar.opening(parsed, outer))
        item = ScaffoldItem(key, node, start, end, public=is_open, owner=owner)
        body = node.child_by_field_name("body")
        if node.type == "access_specifier":
            is_open = key != "private"
            yield replace(item, copy_rule=CopyRule.ALONG, end=(node.next_sibling or node).end_byte)
        elif node.type in _GROUPS and body is not None and body.type == "declaration_list":
            name = parsed.field(node, "name") or parsed.field(node, "value")
            members = tuple(_items(path, parsed, body, "", is_open and bool(name)))
            # The braces of `extern "C"` are between directives, which must stay in pairs.
            copy_rule = (
                CopyRule.ALONG
                if node.type == "linkage_specification" and b"#" in parsed.raw(node)
                else CopyRule.GROUP
            )
            yield replace(
                item, key=f"namespace {name}", copy_rule=copy_rule, members=members, body=body
            )
        elif node.type.startswith("preproc") or node.type == "using_declaration":
            yield _directive(parsed, item)
        elif call_part(node) and node.type not in _ALIASES:
            yield _function(path, parsed, item)
        else:
            yield _data(path, parsed, item)


def _directive(parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    node, name = item.node, parsed.field(item.node, "name")
    if node.type == "preproc_include":
        target = parsed.field(node, "path")
        files = frozenset({file_name(target[1:-1])})
        item = replace(item, key=f"include {target}", start=node.start_byte)
        return replace(item, copy_rule=CopyRule.IMPORT, mentions=files)
    if not name or not node.child_by_field_name("value"):
        # Such as `#pragma once`, and the definition of an include guard.
        return replace(
            item, copy_rule=CopyRule.IMPORT if node.type == "using_declaration" else CopyRule.ALONG
        )
    # A function can't be declared while a macro has its name.
    taken = frozenset(f".{name} {is_defined}" for is_defined in (True, False))
    item = replace(item, key=f"define {name}", names=frozenset({name}), implies=taken)
    if listing := node.child_by_field_name("parameters"):
        mentions = "".join(f"(void)({parsed.text(each)}), " for each in parts(listing))
        failing = f" ({mentions}__builtin_abort(), 0)".encode()
        return replace(item, emptying=(Edit(listing.end_byte, item.end, failing),))
    return replace(item, mentions=frozenset(re.findall(r"\w+", parsed.field(node, "value"))))


def _function(path: str, parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    node = item.node
    *owners, name = [*filter(None, [item.owner]), *grammar.function_name(parsed, node).split(".")]
    owner, is_defined = owners[-1] if owners else "", node.type == "function_definition"
    kinds = grammar.parameter_types(parsed, node)
    signature = f"{owner}.{name}" + ("" if is_plain_c(path, parsed) else f"({kinds})")
    is_static = not item.owner and "static" in grammar.specifiers(parsed, node)
    # A definition outside its class comes only with the declaration inside.
    names = {signature} if owner and not item.owner else {name, signature}
    is_special = name in (owner, f"~{owner}", "operator=") and (owner in kinds or "~" in name)
    if is_special:
        names = {signature}
    elif name.startswith("operator") and (item.owner or not owner):
        names |= {owner} if owner else set(re.findall(r"\b[A-Z]\w+", kinds))
    call, inits = call_part(node), child(node, "field_initializer_list")
    is_virtual = bool(child(call, "virtual_specifier")) or "virtual" in grammar.specifiers(
        parsed, node
    )
    return replace(
        item,
        key=f"{signature} {is_defined}",
        names=frozenset(names),
        public=item.public and not is_static,
        owner=owner,
        follows=bool(item.owner) and (item.public or is_virtual),
        identity="" if is_static or not item.public else f"{signature} {is_defined}",
        mentions=frozenset({signature}),
        emptying=_without_initialisers(parsed, inits),
        parameters=call.child_by_field_name("parameters") if call else None,
    )


def _without_initialisers(parsed: Parsed, inits: Node | None) -> tuple[Edit, ...]:
    """Bases and references must be initialised, so only a list that computes is dropped."""
    if inits is None or not re.search(rb"\w\s*[({][^)}]*\w\(", parsed.raw(inits)):
        return ()
    return (Edit(inits.start_byte, inits.end_byte, b""),)


def _data(path: str, parsed: Parsed, item: ScaffoldItem) -> ScaffoldItem:
    node = item.node
    kind = node if node.type.endswith("_specifier") else node.child_by_field_name("type")
    body = kind.child_by_field_name("body") if kind else None
    declared = (declared_name(each) or each for each in node.children_by_field_name("declarator"))
    names = [parsed.field(node, "name"), parsed.field(kind, "name") if kind and body else ""]
    names = [name for name in (*names, *map(parsed.text, declared)) if name]
    # A specialisation is reached through its arguments.
    words = frozenset(re.findall(r"\w+", " ".join(names))) - {"std", "const"}
    key = f"{node.type} {''.join(''.join(names).split())} {body is not None}" if names else item.key
    is_static = not item.owner and "static" in grammar.specifiers(parsed, node)
    item = replace(item, key=key, names=words, follows=True, public=item.public and not is_static)
    if kind is None or body is None:
        return item
    own = grammar.dotted(names[0]) if names else ""
    if kind.type == "enum_specifier":
        members = tuple(_enumerator(parsed, each) for each in parts(body))
        words |= {name for member in members for name in member.names}
        key = key if names else f"enum {members[0].key if members else ''}"
        item = replace(item, key=key, names=words, mentions=words)
    else:
        members = tuple(_items(path, parsed, body, own, kind.type != "class_specifier"))
    if "<" in "".join(names):
        members = tuple(
            replace(member, copy_rule=CopyRule.ALONG, identity="") for member in members
        )
        return replace(item, members=members, body=body)
    identity = f"{item.owner}.{item.key}" if path.endswith(grammar.HEADERS) else ""
    is_record = kind.type != "enum_specifier"
    return replace(item, is_type=is_record, members=members, body=body, identity=identity)


def _enumerator(parsed: Parsed, node: Node) -> ScaffoldItem:
    name = parsed.field(node, "name")
    return ScaffoldItem(name, node, *item_span(parsed, node), frozenset({name}), is_listed=True)


def _reaches(test: str, source: bytes, path: str) -> bool:
    """A test can include a source file, to get at its static functions."""
    name = re.escape(basename(path).encode())
    return path.endswith(grammar.HEADERS) or bool(
        re.search(rb'include\s*"(?:.*/)?%s"' % name, source)
    )


scaffold = partial(copy_declarations, ScaffoldRules(_read, _reaches, creates_all=True))
