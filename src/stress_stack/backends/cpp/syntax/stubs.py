"""C and C++ bodies that fail, or do no work."""

import re

from tree_sitter import Node

from stress_stack.backends.cpp.syntax import reading
from stress_stack.backends.cpp.syntax.idle import silence_idle
from stress_stack.backends.cpp.syntax.reading import call_part, declarators, declared_name
from stress_stack.syntax.dialect import Definition, Stubs, Way
from stress_stack.syntax.tree import Parsed, child

# It needs no header, and the compiler knows that it does not return.
_ABORT = "__builtin_abort()"
_THROW = 'throw "not implemented";'
NUMBER = re.compile(
    r"(?:(?:un)?signed|long|short|int|char|float|double|\s)+|\w*(?:bool|BOOL|Bool)\w*"
    r"|(?:std::)?(?:s?size|u?int\w*|ptrdiff)_t"
)
_PLUS_PLUS = re.compile(rb"\b(?:namespace\s+\w*\s*\{|template\s*<|class\s+\w+\s*[:{]|std::)")


def is_plain_c(path: str, parsed: Parsed) -> bool:
    return path.endswith(".c") or (path.endswith(".h") and not _PLUS_PLUS.search(parsed.source))


def result_type(parsed: Parsed, function: Node) -> str:
    """Without `const`. A constructor's is `void`."""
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
    listed = (n for n in reading.parameters(function) if not n.type.startswith("variadic"))
    return [f"(void){parsed.text(name)}" for name in map(declared_name, listed) if name]


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    node = function.node
    mentions, kind = _mentions(parsed, node), result_type(parsed, node)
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


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[Way, list[str]]:
    ways = _ways(path, parsed, function)
    if "constexpr" in reading.specifiers(parsed, function.node):
        mentions = "".join(f"{each}, " for each in _mentions(parsed, function.node))
        for way, lines in ways.items():
            if lines and re.fullmatch(r"return \w+;", lines[-1]):
                ways[way] = [lines[-1].replace("return ", f"return {mentions}")]
    return ways


def _ways(path: str, parsed: Parsed, function: Definition) -> dict[Way, list[str]]:
    node = function.node
    lead, kind = [f"{each};" for each in _mentions(parsed, node)], result_type(parsed, node)
    if kind == "void":
        return {Way.ZERO: lead}
    is_c, ways = is_plain_c(path, parsed), {}
    if kind.endswith("*"):
        ways[Way.ZERO] = [*lead, "return 0;" if is_c else "return {};"]
    elif NUMBER.fullmatch(kind):
        ways = {Way.ZERO: [*lead, "return 0;"], Way.ONE: [*lead, "return 1;"]}
    elif is_c:
        ways[Way.ZERO] = [f"static {kind} nothing;", *lead, "return nothing;"]
    elif kind.endswith("&"):
        if "*this" in parsed.text(function.body) and kind[:-1] in function.name.split("."):
            ways[Way.ZERO] = [*lead, "return *this;"]
    elif not re.match(r"auto\b|decltype\(auto", kind):
        ways[Way.ZERO] = [*lead, "return {};"]
    is_const = "const" in reading.specifiers(parsed, node)
    for each in reversed(reading.parameters(node)):
        given, name = _type_of(parsed, each), declared_name(each)
        is_copied = not kind.endswith(("*", "&"))
        fits = given.rstrip("&") == kind if is_copied else given == kind
        if (
            name
            and fits
            and (is_copied or is_const or "const" not in reading.specifiers(parsed, each))
        ):
            ways[Way.ECHO] = [*lead, f"return {parsed.text(name)};"]
    return ways


STUBS = Stubs(_failing, _trivial, silence_idle)
