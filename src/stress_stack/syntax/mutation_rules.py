"""The mutation rules for the C family of grammars: Go, Rust, JavaScript, C and their like.

There are no types here, only what the text shows. So each rule leaves alone whatever might not
compile afterwards, or might never end.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.syntax.definitions import Binding
from stress_stack.syntax.dialect import MutationSite, SourceFault
from stress_stack.syntax.scopes import is_declared, is_name, scopes
from stress_stack.syntax.tree import (
    Parsed,
    ancestors,
    child,
    enclosing,
    holds,
    parts,
    removal,
    walk,
)

_ASSIGNMENTS = frozenset(
    {"assignment_statement", "assignment_expression", "augmented_assignment_expression"}
    | {"compound_assignment_expr"}
)
_STEPS = frozenset({"inc_statement", "dec_statement", "update_expression"})
_LOOPS = frozenset(
    {"for_statement", "do_statement", "while_statement", "while_expression", "loop_expression"}
)
_COUNT = re.compile(r"(?:len|cap|sizeof|strlen|u?int\d*|float\d+)\(.*|.*\.(?:len|size|length)\W*")
_NUMERIC = re.compile(r"\b(?:u?int\w*|float\d*|double|long|size_t|[iuf](?:\d+|size)|number)\b")


_SWAPS = {"==": "!=", "===": "!==", "<": "<=", ">": ">=", "+": "-", "*": "/", "<<": ">>"}
_SWAPS |= {"&&": "||", "+=": "-=", "*=": "/=", "++": "--"}
_SWAPS |= {new: old for old, new in _SWAPS.items()} | {"%": "/", "|": "&", "|=": "&="}
_EQUALITY = ("==", "!=", "===", "!==")
_LOGIC = ("&&", "||")
_BRANCHES = ("if_statement", "if_expression", "ternary_expression", "conditional_expression")
_BRACKETS = ("parenthesized_expression", "condition_clause")
_DECIMAL = re.compile(r"(-?)(0|[1-9]\d*)((?:\.\d+)?(?:[uUlLfFn]*|_?[iuf](?:\d+|size)))")
_LIMITS = {2**bits - 1 for bits in (7, 8, 15, 16, 31, 32, 63, 64)}
_CHARACTERS = ("char_literal", "rune_literal", "character_literal")
_USES_TEXT = ("return_statement", "return_expression", "binary_expression", "match_arm", "block")
_INITIALISERS = ("init_declarator", "variable_declarator", "let_declaration")
_BLOCKS = ("statement_list", "block", "statement_block", "compound_statement", "switch_case")
_EFFECTS = _ASSIGNMENTS | _STEPS | {"await_expression", "try_expression"}
_JUMPS = ("break_statement", "continue_statement", "break_expression", "continue_expression")
_SWITCHES = {"switch_statement", "expression_switch_statement", "type_switch_statement"}
_SWITCHES |= {"select_statement", "switch_expression"}
_CONSTANTS = ("true", "false", "null", "nullptr", "undefined", "nil", "none", "{}", "[]")
# Tests do not notice freed memory or locks, and without a panic a function may lack a result.
_UNSEEN = re.compile(
    r"(?i)(?:.*[._>:])?(?:\w*free|dealloc\w*|delete|close|flush|drop|r?(?:un)?lock|done|sleep|panic"
    r"|exit|abort|super|cancel|shrink_to_fit|va_\w+)"
)


def callee(parsed: Parsed, node: Node) -> str:
    """What a `call_expression` calls, as written. It is empty for any other node."""
    return parsed.field(node, "function") if node.type == "call_expression" else ""


def _operator_faults(site: MutationSite) -> Iterator[SourceFault]:
    node, kind = site.node, site.node.type
    if kind == "binary_expression" or kind in _ASSIGNMENTS:
        yield from _binary(site)
    elif kind in _STEPS and (sign := child(node, "++", "--")) and not _steers_loop(site):
        if all(_is_number(site, each) for each in parts(node)) or kind != "update_expression":
            yield _swapped(site, sign)
    elif kind == "unary_expression" and (sign := child(node, "!", "-")):
        is_double = site.text().startswith("!!") or site.text(site.parent).startswith("!!")
        if not is_double and not re.fullmatch(r"-\s*0", site.text()):
            yield site.become(
                sign, "", f"`{sign.type}` was dropped from `{site.brief(site.text())}`"
            )
    elif kind == "range_expression" and (sign := child(node, "..", "..=")) and len(parts(node)) > 1:
        if site.parent.type in ("for_expression", "index_expression"):
            yield site.become(sign, ".." if sign.type == "..=" else "..=")
    elif kind in _BRANCHES:
        yield from _negation(site)


def _binary(site: MutationSite) -> Iterator[SourceFault]:
    left, sign, right = map(site.node.child_by_field_name, ("left", "operator", "right"))
    if left is None or sign is None or right is None or sign.type not in _SWAPS:
        return
    if sign.type in _LOGIC:
        yield _logic(site, left, sign, right)
    elif _may_swap(site, left, sign.type, right):
        yield _swapped(site, sign)


def _may_swap(site: MutationSite, left: Node, sign: str, right: Node) -> bool:
    if sign in _EQUALITY:
        return True
    if sign in ("<", "<=", ">", ">="):
        # For an unsigned value `>= 0` always holds and `< 0` never does, and compilers warn.
        return site.text(right) != "0" or sign in ("<", ">=")
    if sign.endswith("=") and _steers_loop(site):
        return False
    if site.node.type in _ASSIGNMENTS:
        right = (parts(right) or [right])[0] if right.type == "expression_list" else right
    if sign in ("<<", ">>"):
        # C++ streams use these operators too, so a number on the right proves nothing.
        return _is_number(site, left) and site.parent.type != "expression_statement"
    if sign[0] in "*/%|":
        return site.text(right) not in ("0", "1")
    # Strings can only be added and pointers only subtracted, so one side must be a number.
    is_text = re.search(r"[\"`]", site.text()) is not None
    is_numeric = _is_number(site, right) or _is_number(site, left)
    return is_numeric and not is_text and site.text(right) != "0"


def _logic(site: MutationSite, left: Node, sign: Node, right: Node) -> SourceFault:
    """Swap `&&` and `||`. Brackets keep the grouping, and avoid a warning of mixed operators."""
    parsed, node = site.parsed, site.node
    is_chain = parsed.field(left, "operator") in _LOGIC
    is_link = parsed.field(site.parent, "operator") in _LOGIC
    if not is_chain and not is_link and parsed.field(right, "operator") not in _LOGIC:
        return _swapped(site, sign)
    sides = [
        f"({site.text(side)})" if parsed.field(side, "operator") in _LOGIC else site.text(side)
        for side in (left, right)
    ]
    gaps = (
        parsed.between(left.end_byte, sign.start_byte),
        parsed.between(sign.end_byte, right.start_byte),
    )
    text = sides[0] + gaps[0] + _SWAPS[sign.type] + gaps[1] + sides[1]
    told = _swapped(site, sign).description
    text = f"({text})" if is_link else text
    return SourceFault(node.start_byte, node.end_byte, text, told, sign.start_byte)


def _swapped(site: MutationSite, sign: Node) -> SourceFault:
    new = _SWAPS[sign.type]
    told = f"`{sign.type}` became `{new}` in `{site.brief(site.text())}`"
    # `a+-b` must not become `a--b`, nor `a**p` a comment.
    is_tight = site.parsed.source[sign.end_byte : sign.end_byte + 1] in (b"-", b"+", b"*", b"&")
    return site.become(sign, new + " " * is_tight, told)


def _negation(site: MutationSite) -> Iterator[SourceFault]:
    condition = site.node.child_by_field_name("condition")
    while condition is not None and condition.type in _BRACKETS and parts(condition):
        condition = parts(condition)[-1]
    if condition is None or condition.type.startswith(("let_", "declaration")):
        return
    text = site.text(condition)
    is_not = condition.type == "unary_expression" and text.startswith("!")
    if not is_not and site.parsed.field(condition, "operator") not in _EQUALITY:
        is_simple = condition.type.startswith(("identifier", "call_", "field_", "member_", "selec"))
        negated = f"!{text}" if is_simple else f"!({text})"
        yield site.become(condition, negated, f"`{site.brief(text)}` was negated")


def _literal_faults(site: MutationSite) -> Iterator[SourceFault]:
    node, text = site.node, site.text()
    if node.type in site.dialect.mutations.calls:
        yield from _opposite(site)
    elif node.type in ("true", "false", "boolean_literal") and not _is_unread(site):
        yield site.become(node, {"true": "false", "false": "true"}.get(text.lower(), text))
    elif (
        node.type in site.dialect.mutations.numbers
        and (found := _DECIMAL.fullmatch(text))
        and not _is_unread(site)
    ):
        value = int(found[2])
        is_width = value in (32, 64) and site.parent.type.startswith("argument")
        if not is_width:
            yield site.become(
                node, f"{found[1]}{value + (-1 if value in _LIMITS else 1)}{found[3]}"
            )
    elif node.type in _CHARACTERS and text.endswith("'"):
        yield site.become(node, text.partition("'")[0] + ("'y'" if "x" in text else "'x'"))
    elif node.type in site.dialect.strings and text[:1] in "\"'" and not text.startswith('"""'):
        outer = site.parent.parent if site.parent.type == "expression_list" else site.parent
        is_tag = site.text(site.parent).startswith("typeof")
        if outer is not None and outer.type in _USES_TEXT and not is_tag:
            yield site.become(node, text[0] + "x" * (len(text) == 2) + text[0])


def _is_unread(site: MutationSite) -> bool:
    """Whether a literal is overwritten before it is read, or keeps an endless loop going."""
    outer = site.parent
    if outer.type in ("condition_clause", "parenthesized_expression") and outer.parent:
        return outer.parent.type in ("while_statement", "do_statement")
    if outer.type not in _INITIALISERS:
        return False
    known = scopes(site.dialect, site.parsed)
    name = next(filter(is_name, walk(outer)), None)
    binding = known.bindings.get(name.start_byte) if name else None
    if binding is None or not known.uses[binding]:
        return False
    first = known.uses[binding][0]
    use = first.parent or first
    is_replaced = _is_written(first) and site.parsed.field(use, "operator") in ("", "=")
    # An assignment inside a branch may not run, and then the first value is read after all.
    statement = use.parent if use.parent and use.parent.type == "expression_statement" else use
    is_sure = statement.parent is not None and (
        statement.parent.end_byte == binding.end or statement.parent.type == "for_statement"
    )
    is_pointer = site.text(outer).startswith("*")
    return is_pointer or site.text(use).startswith("&") or (is_replaced and is_sure)


def _opposite(site: MutationSite) -> Iterator[SourceFault]:
    # A bare name was imported by itself, so its opposite is not in scope.
    is_method = site.node.child_by_field_name("object") is not None
    names = site.node.children_by_field_name("name") if is_method else parts(_called(site.node))
    for name in names[-1:]:
        for pair in site.dialect.mutations.opposites:
            if site.text(name) in pair:
                yield site.become(name, pair[site.text(name) == pair[0]])


def _called(call: Node) -> Node | None:
    return call.child_by_field_name("function") or call.child_by_field_name("name")


def _statement_faults(site: MutationSite) -> Iterator[SourceFault]:
    node = site.node
    if node.type in _JUMPS:
        yield from _other_jump(site)
    elif site.parent.type in _BLOCKS and _is_droppable(site) and not _orphans(site, node):
        gone = removal(site.parsed, node.start_byte, node.end_byte)
        told = f"`{site.brief(site.text())}` was dropped"
        yield SourceFault(gone.start, gone.end, "", told, node.start_byte)


def _is_droppable(site: MutationSite) -> bool:
    node = site.node
    if node.type == "expression_statement":
        node = (parts(node) or [node])[0]
    elif not node.type.endswith("_statement"):
        return False
    is_output = site.parsed.field(node, "operator") == "<<"
    is_call = node.type in site.dialect.mutations.calls
    if not (is_call or is_output or node.type in _EFFECTS) or _steers_loop(site):
        return False
    called = site.parsed.text(_called(node)) if is_call else ""
    if site.dialect.mutations.is_fixed(site.parsed, node) or _UNSEEN.fullmatch(called):
        return False
    target = node.child_by_field_name("left")
    if target is None or site.text(target) == "_":
        return target is None
    # A variable that was declared without a value would be left without one.
    binding = scopes(site.dialect, site.parsed).bindings.get(target.start_byte)
    if binding is None or binding.is_parameter or target.type != "identifier":
        return True
    return "=" in site.text(binding.node.parent).replace(site.text(), "")


def _other_jump(site: MutationSite) -> Iterator[SourceFault]:
    word = site.node.children[0]
    loop = enclosing(site.node, _LOOPS | site.dialect.mutations.collection_loops | _SWITCHES)
    if loop is None or parts(site.node) or loop.type in _SWITCHES:
        return
    is_counted = _is_bounded(site, loop) or "++" in site.text(loop).partition("{")[0]
    if is_counted and not any(outer.type == "labeled_statement" for outer in ancestors(loop)):
        yield site.become(word, "break" if word.type == "continue" else "continue")


def _return_faults(site: MutationSite) -> Iterator[SourceFault]:
    for value, zero in site.dialect.mutations.emptied(site.path, site.parsed, site.node):
        text = site.text(value)
        is_literal = (
            value.type in site.dialect.mutations.numbers | site.dialect.strings
            or text.lower() in _CONSTANTS
        )
        is_large = len(site.parsed.lines(value)) > 3
        if not is_literal and not is_large and not _orphans(site, value):
            yield site.become(value, zero, f"`{zero}` was returned for `{site.brief(text)}`")


def _is_number(site: MutationSite, node: Node, depth: int = 4) -> bool:
    """Whether the text shows plainly that this is a number."""
    if node.type in site.dialect.mutations.numbers or _COUNT.fullmatch(site.text(node)):
        return True
    if not depth:
        return False
    if node.type in ("binary_expression", "parenthesized_expression"):
        is_product = site.parsed.field(node, "operator") in ("*", "/", "%", "<<", ">>")
        return is_product or any(_is_number(site, each, depth - 1) for each in parts(node))
    binding = scopes(site.dialect, site.parsed).bindings.get(node.start_byte)
    for outer in list(ancestors(binding.node))[:2] if binding and is_name(node) else ():
        if kind := site.parsed.field(outer, "type"):
            return bool(_NUMERIC.search(kind)) and not re.search(r"[*\[<]", site.text(outer))
        value = outer.child_by_field_name("value") or outer.child_by_field_name("right")
        if value is not None and outer.type != "init_declarator":
            value = parts(value)[0] if value.type == "expression_list" else value
            return _is_number(site, value, depth - 1)
    return False


def _steers_loop(site: MutationSite) -> bool:
    """Whether a loop might never end without this node, which would cost a whole test timeout."""
    loop = enclosing(site.node, _LOOPS | site.dialect.mutations.collection_loops)
    if loop is None or _is_bounded(site, loop):
        return False
    body = loop.child_by_field_name("body") or loop
    if not holds(body, site.node):
        return True
    head = site.text(loop).replace(site.text(body), "")
    if re.search(r"\+\+|--|[-+]=", head):
        return False
    names = set(re.findall(r"\w+", head)) - {"for", "while", "loop", "do", "true", "1"}
    target = re.split(r"[(=]", site.text())[0]
    return not names or not names.isdisjoint(re.findall(r"\w+", target))


def _orphans(site: MutationSite, gone: Node) -> bool:
    """Whether `gone` has the last use of a variable, import or helper. Compilers refuse those."""
    known = scopes(site.dialect, site.parsed)
    for name in filter(is_name, walk(gone)):
        binding = known.bindings.get(name.start_byte)
        if binding is not None:
            rest = [n for n in known.uses[binding] if not holds(gone, n) and not _is_written(n)]
            if not holds(gone, binding.node) and (not rest or _freezes(site, gone, binding)):
                return True
        elif name.type in ("identifier", "package_identifier"):
            rest = [n for n in known.free[site.text(name)] if not holds(gone, n)]
            is_package = name.parent and name.parent.type.startswith(("selector", "qualified_t"))
            if all(_is_introduced(site, each) for each in rest) and (rest or is_package):
                return True
    return False


def _freezes(site: MutationSite, gone: Node, binding: Binding) -> bool:
    """Whether `gone` has every change to a variable that is declared mutable. Rust warns then."""
    sibling = binding.node.prev_sibling
    if sibling is None or sibling.type != "mutable_specifier":
        return False
    uses = scopes(site.dialect, site.parsed).uses[binding]
    changes = [use for use in uses if _changes(site, use)]
    return bool(changes) and all(holds(gone, use) for use in changes)


def _changes(site: MutationSite, name: Node) -> bool:
    outer = enclosing(name, ("expression_statement", "block"))
    opens_statement = outer is not None and outer.start_byte == name.start_byte
    return opens_statement or _is_written(name) or site.text(name.parent).startswith("&mut")


def _is_introduced(site: MutationSite, name: Node) -> bool:
    is_imported = enclosing(name, ("import_statement", "import_spec", "use_declaration"))
    return is_imported is not None or is_declared(site.dialect, name)


def _is_bounded(site: MutationSite, loop: Node) -> bool:
    is_range = any(each.type == "range_clause" for each in loop.children)
    return is_range or loop.type in site.dialect.mutations.collection_loops


def _is_written(name: Node) -> bool:
    target = name.parent if name.parent and name.parent.type == "expression_list" else name
    outer = target.parent
    if outer is None:
        return False
    is_target = outer.type in _ASSIGNMENTS and outer.child_by_field_name("left") == target
    return is_target or outer.type in ("inc_statement", "dec_statement")


C_FAMILY_RULES = (_operator_faults, _literal_faults, _statement_faults, _return_faults)
