"""Python's mutation rules, and the code in which no fair test could notice a fault.

Each rule keeps the code compiling, by construction.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.syntax.dialect import MutationRule, Mutations, MutationSite, SourceFault
from stress_stack.syntax.tree import LAYOUT, Parsed, ancestors, enclosing, parts, walk


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


_EFFECTS = ("call", "await", "raise_statement", "delete_statement", "print_statement")
_TIDYING = ("close", "flush", "collect", "sleep", "cache_clear")


_BOUNDARIES = _both_ways(("<", "<="), (">", ">="))
_OPPOSITES = _both_ways(
    ("==", "!="), ("<", ">="), (">", "<="), ("is", "is not"), ("in", "not in")
) | {"<>": "=="}
_ARITHMETIC = _both_ways(("+", "-"), ("&", "|"), ("<<", ">>")) | {
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "//",
    "**": "*",
    "^": "&",
}
_FUNCTIONS = _both_ways(("min", "max"), ("any", "all")) | {"sorted": "list", "reversed": "iter"}
_METHODS = _both_ways(("startswith", "endswith"), ("lower", "upper"), ("lstrip", "rstrip")) | {
    "strip": "lstrip",
    "extend": "append",
    "keys": "values",
    "values": "keys",
    "union": "intersection",
    "intersection": "union",
}
_TRANSFORMS = frozenset({"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "replace"})
_SYMMETRIC = re.compile(r"min|max|zip|super|gcd|lcm|hypot|union|intersection|.*(close|equal|eq).*")
_CHECKS = ("isinstance", "issubclass", "hasattr", "getattr", "setattr")
_SPLATS = ("list_splat", "dictionary_splat")
_NOT_FORWARDED = ("keyword_argument", "generator_expression", "named_expression", *_SPLATS)
_INERT = (
    nodes.IMPORTS
    | LAYOUT
    | {"type", "type_parameter", "type_alias_statement", "assert_statement", "case_pattern"}
    | {"global_statement", "nonlocal_statement", "decorator", "format_specifier"}
)
_PROSE_METHODS = ("__repr__", "__del__", "__dir__", "__sizeof__")
_LOGGER = re.compile(r"(?:^|_)(?:log|logs|logger|logging|warnings)$|getlogger", re.IGNORECASE)
_LOG_METHODS = ("info", "error", "exception", "critical", "fatal", "log", "trace", "simplefilter")
_REPORTS = re.compile(r"_?(?:warn|warning|warn_\w+|\w+_warning|debug|deprecat\w+|add_note)")
_DECLARATIONS = ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "getLogger")
_PLATFORM = re.compile(
    r"\b(?:version_info|hexversion|sys\.version|sys\.platform|os\.name|sys\.implementation"
    r"|platform\.\w+\(|_*(?:IS_)?(?:PY\d\w*|PYPY|WIN|WINDOWS)\b|isEnabledFor|__debug__)"
)
_MESSAGE = re.compile(r"(?:\w*[._])?(?:msg|message|errmsg|hint)", re.IGNORECASE)
_TUNING = re.compile(r"timeout|cache|memo\b|buffer_?size|buffering|chunk_?size|stacklevel")
_MANNER = ("encoding", "help", "description", "doc", "metavar", "epilog", "repr", "flush")
_EXCEPTION = re.compile(r"\w*(?:Error|Exception|Warning)")


def _expression_faults(site: MutationSite) -> Iterator[SourceFault]:
    for rule in _RULES.get(site.node.type, ()):
        yield from rule(site)


def _comparison(site: MutationSite) -> Iterator[SourceFault]:
    for operator in site.node.children_by_field_name("operators"):
        if operator.type in _OPPOSITES:
            yield site.become(operator, _OPPOSITES[operator.type])
        if operator.type in _BOUNDARIES and not _ties_agree(site):
            yield site.become(operator, _BOUNDARIES[operator.type])


def _ties_agree(site: MutationSite) -> bool:
    """In `if x < low: x = low`, it makes no difference which way a tie goes."""
    operands = {site.text(operand) for operand in parts(site.node)}
    if site.parent.type == "conditional_expression":
        return site.text(parts(site.parent)[0]) in operands
    body = nodes.body_of(site.parent) if site.parent.type in ("if_statement", "elif_clause") else []
    if len(body) != 1 or body[0].type not in ("return_statement", "assignment"):
        return False
    used = {site.text(part) for part in parts(body[0])}
    return bool(used) and used <= operands


def _arithmetic(site: MutationSite) -> Iterator[SourceFault]:
    operator = site.node.child_by_field_name("operator")
    if operator is None or operator.type.removesuffix("=") not in _ARITHMETIC:
        return
    sign = operator.type.removesuffix("=")
    if sign != "%" or nodes.unwrapped(site.node.children[0]).type not in nodes.STRINGS:
        yield site.become(operator, operator.type.replace(sign, _ARITHMETIC[sign]))


def _logic(site: MutationSite) -> Iterator[SourceFault]:
    for operator in site.node.children_by_field_name("operator"):
        yield site.become(operator, "or" if operator.type == "and" else "and")


def _unary(site: MutationSite) -> Iterator[SourceFault]:
    sign, operand = site.node.children[0], site.node.children[-1]
    if sign.type != "+" and site.text(operand).strip("0."):
        # A space keeps `return-x` from becoming one word.
        gap = " " if site.parsed.source[sign.start_byte - 1 : sign.start_byte].isalnum() else ""
        end = min(operand.start_byte, site.node.children[1].start_byte)
        yield SourceFault(sign.start_byte, end, gap, f"`{sign.type}` was dropped")


def _condition(site: MutationSite) -> Iterator[SourceFault]:
    node = site.node
    if node.type in ("conditional_expression", "if_clause"):
        condition = parts(node)[1 if node.type == "conditional_expression" else 0]
    else:
        condition = node.children_by_field_name("condition")[0]
    text, kind = site.text(condition), nodes.unwrapped(condition).type
    if ":=" in text and kind != "named_expression":
        return
    gap = " " if site.parsed.source[condition.start_byte - 1] not in b" \t\n" else ""
    # The rules for these two kinds already turn them around.
    if kind not in ("comparison_operator", "not_operator"):
        yield site.become(condition, f"{gap}not ({text})", f"`{site.brief(text)}` was negated")
    if node.type != "while_statement" and ":=" not in text and not _is_shortcut(site, condition):
        outcome = "True" if node.type == "if_clause" else "False"
        tail = (
            " " if site.parsed.source[condition.end_byte : condition.end_byte + 1].isalpha() else ""
        )
        yield site.become(
            condition, gap + outcome + tail, f"`{site.brief(text)}` became `{outcome}`"
        )


def _is_shortcut(site: MutationSite, condition: Node) -> bool:
    """Whether never taking a branch would only cost time, or be the same as dropping its body."""
    body = nodes.body_of(site.node)
    if len(body) == 1 and body[0].type in ("raise_statement", "call", "continue_statement"):
        return site.node.child_by_field_name("alternative") is None
    return bool(re.search(r"cache|memo", site.text(condition), re.IGNORECASE))


def _number(site: MutationSite) -> Iterator[SourceFault]:
    text = site.text()
    if re.fullmatch(r"0|[1-9]\d{0,2}", text):
        # Larger numbers are mostly limits and sizes, where one more makes no difference.
        yield site.become(site.node, str(int(text) + 1))
    elif re.fullmatch(r"\d{1,6}\.\d{0,6}", text):
        whole, _, fraction = text.partition(".")
        yield site.become(site.node, f"{int(whole) + 1}.{fraction}")
    elif re.fullmatch(r"[1-9][\d_]{3,20}|0[xX]0*[1-9a-fA-F][\da-fA-F]*", text):
        yield site.become(site.node, "0")


def _truth(site: MutationSite) -> Iterator[SourceFault]:
    if site.parent.type != "while_statement":
        yield site.become(site.node, "False" if site.node.type == "true" else "True")


def _string(site: MutationSite) -> Iterator[SourceFault]:
    node = site.node
    text = nodes.string_value(site.parsed, node)
    is_message = len(text.split()) > 2
    if is_message or site.text().startswith("`") or not nodes.is_prose(node):
        return
    if site.parent.type != "concatenated_string":
        opening = site.text(node.children[0])
        yield site.become(node, f"{opening}XX{site.text()[len(opening) :]}")


def _result(site: MutationSite) -> Iterator[SourceFault]:
    for value in parts(site.node):
        text = site.text(value)
        if text not in ("None", "True", "False", "NotImplemented") and _is_pure(text):
            gap = " " if value.start_byte == site.node.children[0].end_byte else ""
            yield site.become(value, gap + "None", f"`None` was returned for `{site.brief(text)}`")


def _is_pure(code: str) -> bool:
    """Whether the code can go without changing what its function or its names are."""
    return not re.search(r"\byield\b|:=", code)


def _jump(site: MutationSite) -> Iterator[SourceFault]:
    loops = ("for_statement", "while_statement")
    loop = next((node for node in ancestors(site.node) if node.type in loops), None)
    if site.node.type == "continue_statement":
        yield site.become(site.node, "break")
    elif loop is not None and loop.type == "for_statement":
        yield site.become(site.node, "continue")


def _other_callee(site: MutationSite) -> Iterator[SourceFault]:
    callee = site.node.children[0]
    if callee.type == "identifier" and site.text(callee) in _FUNCTIONS:
        yield site.become(callee, _FUNCTIONS[site.text(callee)])
    elif callee.type == "attribute":
        method, name = callee.children[-1], site.text(callee.children[-1])
        if name in _METHODS:
            yield site.become(method, _METHODS[name])
        if name in _TRANSFORMS and site.parent.type not in nodes.SUITES and _is_pure(site.text()):
            dot = next(child for child in callee.children if child.type == ".")
            call = site.parsed.between(dot.start_byte, site.node.end_byte)
            yield SourceFault(
                dot.start_byte, site.node.end_byte, " ", f"`{site.brief(call)}` was dropped"
            )


def _positional(site: MutationSite) -> list[Node]:
    given = nodes.arguments(site.node)
    return [each for each in given if each.type not in _NOT_FORWARDED and site.text(each)[0] != "*"]


def _swapped_arguments(site: MutationSite) -> Iterator[SourceFault]:
    given = _positional(site)[:2]
    if len(given) < 2 or _SYMMETRIC.fullmatch(nodes.last_name(site.parsed, site.node)):
        return
    first, second = map(site.text, given)
    if first != second and nodes.last_name(site.parsed, site.node) not in _CHECKS:
        between = site.parsed.between(given[0].end_byte, given[1].start_byte)
        told = f"`{site.brief(first)}` and `{site.brief(second)}` were swapped"
        yield SourceFault(given[0].start_byte, given[1].end_byte, second + between + first, told)


def _dropped_arguments(site: MutationSite) -> Iterator[SourceFault]:
    given = nodes.arguments(site.node)
    for index, argument in enumerate(given):
        if argument.type != "keyword_argument" or not _is_pure(site.text(argument)):
            continue
        # A constant is often the default, spelt out.
        if argument.children[-1].type in ("none", "true", "false", "integer", "string"):
            continue
        if _is_setting(site.parsed.field(argument, "name")):
            continue
        rest = given[index + 1 :]
        end = rest[0].start_byte if rest else site.node.end_byte - 1
        yield SourceFault(
            argument.start_byte, end, "", f"`{site.brief(site.text(argument))}` was dropped"
        )


def _bounds(site: MutationSite) -> Iterator[SourceFault]:
    """Faults in `min(x, high)`: the bound is dropped, or is off by one."""
    given = nodes.arguments(site.node)
    name = site.text(site.node.children[0])
    if name not in ("min", "max") or len(given) != 2 or given != _positional(site):
        return
    function = _function(site)
    parameters = nodes.parameter_names(site.parsed, function) if function else []

    def fixedness(argument: Node) -> tuple[bool, bool, int]:
        text = site.text(argument)
        is_constant = text.isupper() or text.lstrip("-")[0].isdigit()
        position = parameters.index(text) if text in parameters else -1
        return is_constant, argument.type != "call", position

    subject, bound = sorted(given, key=fixedness)
    if _is_pure(site.text()):
        told = f"the bound `{site.brief(site.text(bound))}` was dropped"
        yield site.become(site.node, f"({site.text(subject)})", told)
    if bound.type in ("identifier", "attribute", "call", "subscript"):
        yield site.become(bound, f"{site.text(bound)} {'-' if name == 'min' else '+'} 1")


def _uncaught(site: MutationSite) -> Iterator[SourceFault]:
    for caught in site.node.children_by_field_name("value")[:1]:
        caught = caught.named_children[0] if caught.type == "as_pattern" else caught
        body = nodes.body_of(site.node)
        only_passes_on = len(body) == 1 and site.text(body[0]) == "raise"
        if not only_passes_on:
            gap = " " if site.parsed.source[caught.start_byte - 1] not in b" \t" else ""
            told = f"`{site.brief(site.text(caught))}` was not caught"
            yield site.become(caught, gap + "()", told)


def _statement_faults(site: MutationSite) -> Iterator[SourceFault]:
    node = site.node
    if site.parent.type not in nodes.SUITES:
        return
    if _is_droppable(site):
        yield site.become(node, "pass", f"`{site.brief(site.text())}` was dropped")
    elif node.type == "assignment" and (value := nodes.assigned_value(node)):
        has_own_faults = value.type in ("none", "true", "false", "integer", "float", "string")
        is_plain = not re.search(r"\byield\b|:=", site.text(value))
        function = _function(site) if is_plain and not has_own_faults else None
        if function and _is_read(site, function):
            yield site.become(value, "None")
    elif node.type == "yield" and node.child_count == 2 and site.text(node.children[1]) != "None":
        yield site.become(node, "yield None")


def _is_droppable(site: MutationSite) -> bool:
    node, kind = site.node, site.node.type
    if kind in (*_EFFECTS, "assignment", "augmented_assignment") and ":=" in site.text():
        return False
    if kind == "assignment":
        target = node.children[0].type
        is_blank = site.parsed.field(node, "right") == "None"
        is_chain = node.children[-1].type == "assignment"
        return target in ("attribute", "subscript") and not is_blank and not is_chain
    if kind == "augmented_assignment":
        # Without its step a `while` loop never ends, and a verdict would cost the whole time limit.
        return all(outer.type != "while_statement" for outer in ancestors(node))
    if kind == "continue_statement":
        return not _ends_its_loop(node)
    if kind == "raise_statement":
        return not re.match(r"raise\s+(NotImplementedError|AssertionError)", site.text())
    if kind == "delete_statement":
        return parts(node)[0].type in ("attribute", "subscript")
    if kind == "call" and re.fullmatch(r"super\(.*\)\.__init__\(\)", site.text()):
        return False
    return kind in _EFFECTS and nodes.last_name(site.parsed, node) not in _TIDYING


def _ends_its_loop(statement: Node) -> bool:
    """Whether nothing would run after this statement in the same round anyway."""
    for outer in ancestors(statement):
        if outer.type in ("for_statement", "while_statement"):
            break
        if outer.type == "block" and parts(outer)[-1] != statement:
            return False
        statement = outer
    return True


def _function(site: MutationSite) -> Node | None:
    return enclosing(site.node, ("function_definition",))


def _is_read(site: MutationSite, function: Node) -> bool:
    """Whether the function mentions the assigned name again."""
    target = site.node.children[0]
    if target.type != "identifier":
        return True
    whole = site.parsed.raw(function)
    name = re.compile(rb"\b" + re.escape(site.parsed.raw(target)) + rb"\b")
    first = name.search(whole)
    return first is not None and name.search(whole, first.end()) is not None


def _observable_children(parsed: Parsed, node: Node) -> list[Node]:
    children = node.named_children
    kind = node.type
    if kind in ("raise_statement", "string") or node.has_error:
        return []
    if kind in nodes.SUITES:
        children = [child for child in children if not nodes.is_prose(child)]
    elif kind == "class_definition":
        children = node.children_by_field_name("body")
    elif kind == "call" and nodes.last_name(parsed, node) == "cast":
        children = nodes.arguments(node)[1:]
    elif _is_fixed_branch(parsed, node):
        # Which branch runs here is not known, and in the other one every fault would survive.
        hints = nodes.is_for_type_checkers(parsed, node)
        children = node.children_by_field_name("alternative") if hints else []
    return children


def _is_fixed_branch(parsed: Parsed, node: Node) -> bool:
    """Whether an `if` goes the same way in every test, or has no effect either way."""
    if node.type == "conditional_expression":
        return bool(_PLATFORM.search(parsed.text(parts(node)[1])))
    if node.type not in ("if_statement", "elif_clause"):
        return False
    if nodes.is_for_type_checkers(parsed, node) or nodes.is_main_guard(parsed, node):
        return True
    if _PLATFORM.search(parsed.field(node, "condition")):
        return True
    branches = [node, *node.children_by_field_name("alternative")]
    return node.type == "if_statement" and all(
        _is_unobservable(parsed, statement) and statement.type not in nodes.IMPORTS
        for branch in branches
        for statement in nodes.body_of(branch)
    )


def _is_setting(name: str) -> bool:
    """Whether an argument of this name changes how work is done, and not what comes of it."""
    return name in _MANNER or bool(_TUNING.search(name))


def _is_unobservable(parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind == "call":
        return _is_report(parsed, node)
    if kind in ("assignment", "augmented_assignment"):
        return _is_bookkeeping(parsed, node)
    if kind in ("keyword_argument", "default_parameter", "typed_default_parameter"):
        return _is_setting(parsed.field(node, "name"))
    if kind == "function_definition":
        return parsed.field(node, "name") in _PROSE_METHODS
    if kind == "decorated_definition":
        marks = nodes.decorators(nodes.undecorated(node))
        return any(
            nodes.last_name(parsed, mark) in ("overload", "abstractmethod") for mark in marks
        )
    if kind == "except_clause":
        return bool(re.search(r"ImportError|ModuleNotFoundError", parsed.field(node, "value")))
    return kind in _INERT


def _is_report(parsed: Parsed, call: Node) -> bool:
    callee = call.children[0]
    name = nodes.last_name(parsed, callee)
    if _REPORTS.fullmatch(name) or _EXCEPTION.fullmatch(name) or name in _DECLARATIONS:
        return True
    receiver = callee.child_by_field_name("object")
    if receiver is None:
        return False
    return bool(_LOGGER.search(nodes.last_name(parsed, receiver))) and name in _LOG_METHODS


def _is_bookkeeping(parsed: Parsed, assignment: Node) -> bool:
    target = parsed.field(assignment, "left")
    value = nodes.assigned_value(assignment)
    if value is None or nodes.is_dunder(target) or target.endswith((".__doc__", ".__cause__")):
        return True
    if _TUNING.search(target.partition("[")[0].lower()):
        return True
    if "TypeAlias" in parsed.field(assignment, "type"):
        return True
    return bool(_MESSAGE.fullmatch(target)) and any(node.type == "string" for node in walk(value))


_RULES: dict[str, tuple[MutationRule, ...]] = {
    "comparison_operator": (_comparison,),
    "binary_operator": (_arithmetic,),
    "augmented_assignment": (_arithmetic,),
    "boolean_operator": (_logic,),
    "not_operator": (_unary,),
    "unary_operator": (_unary,),
    "if_statement": (_condition,),
    "elif_clause": (_condition,),
    "while_statement": (_condition,),
    "conditional_expression": (_condition,),
    "if_clause": (_condition,),
    "integer": (_number,),
    "float": (_number,),
    "true": (_truth,),
    "false": (_truth,),
    "string": (_string,),
    "return_statement": (_result,),
    "break_statement": (_jump,),
    "continue_statement": (_jump,),
    "except_clause": (_uncaught,),
    "call": (_other_callee, _swapped_arguments, _dropped_arguments, _bounds),
}


MUTATIONS = Mutations(
    is_fixed=_is_unobservable,
    is_spared=lambda path, parsed, node: _is_fixed_branch(parsed, node),
    children=_observable_children,
    quote_width=40,
    ellipsis="...",
    rules=(_expression_faults, _statement_faults),
)
