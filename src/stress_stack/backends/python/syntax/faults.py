"""The ways to get one piece of code wrong. Each keeps it compiling, by construction."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.python.syntax import literals, nodes
from stress_stack.backends.python.syntax.observable import is_setting
from stress_stack.backends.python.syntax.parsing import Parsed


@dataclass(frozen=True)
class Fault:
    start: int
    end: int
    replacement: str
    description: str


@dataclass(frozen=True)
class Site:
    parsed: Parsed
    node: Node
    parent: Node
    function: Node | None

    def text(self, node: Node | None = None) -> str:
        return self.parsed.text(node or self.node)

    def become(self, node: Node, replacement: str, description: str = "") -> Fault:
        told = description or f"`{brief(self.text(node))}` became `{brief(replacement)}`"
        return Fault(node.start_byte, node.end_byte, replacement, told)


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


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


def brief(code: str) -> str:
    line = " ".join(code.split())
    return line if len(line) <= 40 else line[:37] + "..."


def faults(site: Site) -> Iterator[Fault]:
    for rule in _RULES.get(site.node.type, ()):
        yield from rule(site)


def _comparison(site: Site) -> Iterator[Fault]:
    for operator in site.node.children_by_field_name("operators"):
        if operator.type in _OPPOSITES:
            yield site.become(operator, _OPPOSITES[operator.type])
        if operator.type in _BOUNDARIES and not _ties_agree(site):
            yield site.become(operator, _BOUNDARIES[operator.type])


def _ties_agree(site: Site) -> bool:
    """In `if x < low: x = low`, it makes no difference which way a tie goes."""
    operands = {site.text(operand) for operand in nodes.parts(site.node)}
    if site.parent.type == "conditional_expression":
        return site.text(nodes.parts(site.parent)[0]) in operands
    body = nodes.body_of(site.parent) if site.parent.type in ("if_statement", "elif_clause") else []
    if len(body) != 1 or body[0].type not in ("return_statement", "assignment"):
        return False
    used = {site.text(part) for part in nodes.parts(body[0])}
    return bool(used) and used <= operands


def _arithmetic(site: Site) -> Iterator[Fault]:
    operator = site.node.child_by_field_name("operator")
    if operator is None or operator.type.removesuffix("=") not in _ARITHMETIC:
        return
    sign = operator.type.removesuffix("=")
    if sign != "%" or nodes.unwrapped(site.node.children[0]).type not in nodes.STRINGS:
        yield site.become(operator, operator.type.replace(sign, _ARITHMETIC[sign]))


def _logic(site: Site) -> Iterator[Fault]:
    for operator in site.node.children_by_field_name("operator"):
        yield site.become(operator, "or" if operator.type == "and" else "and")


def _unary(site: Site) -> Iterator[Fault]:
    sign, operand = site.node.children[0], site.node.children[-1]
    if sign.type != "+" and site.text(operand).strip("0."):
        # A space keeps `return-x` from becoming one word.
        gap = " " if site.parsed.source[sign.start_byte - 1 : sign.start_byte].isalnum() else ""
        end = min(operand.start_byte, site.node.children[1].start_byte)
        yield Fault(sign.start_byte, end, gap, f"`{sign.type}` was dropped")


def _condition(site: Site) -> Iterator[Fault]:
    node = site.node
    if node.type in ("conditional_expression", "if_clause"):
        condition = nodes.parts(node)[1 if node.type == "conditional_expression" else 0]
    else:
        condition = node.children_by_field_name("condition")[0]
    text, kind = site.text(condition), nodes.unwrapped(condition).type
    if ":=" in text and kind != "named_expression":
        return
    gap = " " if site.parsed.source[condition.start_byte - 1] not in b" \t\n" else ""
    # The rules for these two kinds already turn them around.
    if kind not in ("comparison_operator", "not_operator"):
        yield site.become(condition, f"{gap}not ({text})", f"`{brief(text)}` was negated")
    if node.type != "while_statement" and ":=" not in text and not _is_shortcut(site, condition):
        outcome = "True" if node.type == "if_clause" else "False"
        tail = (
            " " if site.parsed.source[condition.end_byte : condition.end_byte + 1].isalpha() else ""
        )
        yield site.become(condition, gap + outcome + tail, f"`{brief(text)}` became `{outcome}`")


def _is_shortcut(site: Site, condition: Node) -> bool:
    """Whether a branch only saves work, or would only repeat the fault of dropping its body."""
    body = nodes.body_of(site.node)
    if len(body) == 1 and body[0].type in ("raise_statement", "call", "continue_statement"):
        return site.node.child_by_field_name("alternative") is None
    return bool(re.search(r"cache|memo", site.text(condition), re.IGNORECASE))


def _number(site: Site) -> Iterator[Fault]:
    text = site.text()
    if re.fullmatch(r"0|[1-9]\d{0,2}", text):
        # Larger numbers are mostly limits and sizes, where one more makes no difference.
        yield site.become(site.node, str(int(text) + 1))
    elif re.fullmatch(r"\d{1,6}\.\d{0,6}", text):
        whole, _, fraction = text.partition(".")
        yield site.become(site.node, f"{int(whole) + 1}.{fraction}")
    elif re.fullmatch(r"[1-9][\d_]{3,20}|0[xX]0*[1-9a-fA-F][\da-fA-F]*", text):
        yield site.become(site.node, "0")


def _truth(site: Site) -> Iterator[Fault]:
    if site.parent.type != "while_statement":
        yield site.become(site.node, "False" if site.node.type == "true" else "True")


def _string(site: Site) -> Iterator[Fault]:
    node = site.node
    text = literals.value(site.parsed, node)
    is_message = len(text.split()) > 2
    if is_message or site.text().startswith("`") or not nodes.is_prose(node):
        return
    if site.parent.type != "concatenated_string":
        opening = site.text(node.children[0])
        yield site.become(node, f"{opening}XX{site.text()[len(opening) :]}")


def _result(site: Site) -> Iterator[Fault]:
    for value in nodes.parts(site.node):
        text = site.text(value)
        if text not in ("None", "True", "False", "NotImplemented") and _is_pure(text):
            gap = " " if value.start_byte == site.node.children[0].end_byte else ""
            yield site.become(value, gap + "None", f"`None` was returned for `{brief(text)}`")


def _is_pure(code: str) -> bool:
    """Whether the code can go without changing what its function or its names are."""
    return not re.search(r"\byield\b|:=", code)


def _jump(site: Site) -> Iterator[Fault]:
    loops = ("for_statement", "while_statement")
    loop = next((node for node in nodes.ancestors(site.node) if node.type in loops), None)
    if site.node.type == "continue_statement":
        yield site.become(site.node, "break")
    elif loop is not None and loop.type == "for_statement":
        yield site.become(site.node, "continue")


def _other_callee(site: Site) -> Iterator[Fault]:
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
            yield Fault(dot.start_byte, site.node.end_byte, " ", f"`{brief(call)}` was dropped")


def _positional(site: Site) -> list[Node]:
    given = nodes.arguments(site.node)
    return [each for each in given if each.type not in _NOT_FORWARDED and site.text(each)[0] != "*"]


def _swapped_arguments(site: Site) -> Iterator[Fault]:
    given = _positional(site)[:2]
    if len(given) < 2 or _SYMMETRIC.fullmatch(nodes.last_name(site.parsed, site.node)):
        return
    first, second = map(site.text, given)
    if first != second and nodes.last_name(site.parsed, site.node) not in _CHECKS:
        between = site.parsed.between(given[0].end_byte, given[1].start_byte)
        told = f"`{brief(first)}` and `{brief(second)}` were swapped"
        yield Fault(given[0].start_byte, given[1].end_byte, second + between + first, told)


def _dropped_arguments(site: Site) -> Iterator[Fault]:
    given = nodes.arguments(site.node)
    for index, argument in enumerate(given):
        if argument.type != "keyword_argument" or not _is_pure(site.text(argument)):
            continue
        # A constant is often the default, spelt out.
        if argument.children[-1].type in ("none", "true", "false", "integer", "string"):
            continue
        if is_setting(site.parsed.field(argument, "name")):
            continue
        rest = given[index + 1 :]
        end = rest[0].start_byte if rest else site.node.end_byte - 1
        yield Fault(argument.start_byte, end, "", f"`{brief(site.text(argument))}` was dropped")


def _bounds(site: Site) -> Iterator[Fault]:
    """`min(x, high)` without its bound, and with the bound off by one."""
    given = nodes.arguments(site.node)
    name = site.text(site.node.children[0])
    if name not in ("min", "max") or len(given) != 2 or given != _positional(site):
        return
    parameters = nodes.parameter_names(site.parsed, site.function) if site.function else []

    def fixedness(argument: Node) -> tuple[bool, bool, int]:
        text = site.text(argument)
        is_constant = text.isupper() or text.lstrip("-")[0].isdigit()
        position = parameters.index(text) if text in parameters else -1
        return is_constant, argument.type != "call", position

    subject, bound = sorted(given, key=fixedness)
    if _is_pure(site.text()):
        told = f"the bound `{brief(site.text(bound))}` was dropped"
        yield site.become(site.node, f"({site.text(subject)})", told)
    if bound.type in ("identifier", "attribute", "call", "subscript"):
        yield site.become(bound, f"{site.text(bound)} {'-' if name == 'min' else '+'} 1")


def _uncaught(site: Site) -> Iterator[Fault]:
    for caught in site.node.children_by_field_name("value")[:1]:
        caught = caught.named_children[0] if caught.type == "as_pattern" else caught
        body = nodes.body_of(site.node)
        only_passes_on = len(body) == 1 and site.text(body[0]) == "raise"
        if not only_passes_on:
            gap = " " if site.parsed.source[caught.start_byte - 1] not in b" \t" else ""
            told = f"`{brief(site.text(caught))}` was not caught"
            yield site.become(caught, gap + "()", told)


_RULES: dict[str, tuple[Callable[[Site], Iterator[Fault]], ...]] = {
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
