"""Telling code whose faults a fair test could notice from code where it could not."""

import re

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.parsing import Parsed

_INERT = (
    nodes.IMPORTS
    | nodes.LAYOUT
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


def observable_children(parsed: Parsed, node: Node) -> list[Node]:
    children = node.named_children
    kind = node.type
    if kind in nodes.SUITES:
        children = [child for child in children if not nodes.is_prose(child)]
    elif kind == "raise_statement":
        return []
    elif kind == "class_definition":
        children = node.children_by_field_name("body")
    elif kind == "call" and nodes.last_name(parsed, node) == "cast":
        children = nodes.arguments(node)[1:]
    elif is_fixed_branch(parsed, node):
        # Which branch runs here is not known, and in the other one every fault would survive.
        hints = nodes.is_for_type_checkers(parsed, node)
        children = node.children_by_field_name("alternative") if hints else []
    return [child for child in children if not _is_unobservable(parsed, child)]


def is_fixed_branch(parsed: Parsed, node: Node) -> bool:
    """Whether an `if` goes the same way in every test, or has no effect either way."""
    if node.type == "conditional_expression":
        return bool(_PLATFORM.search(parsed.text(nodes.parts(node)[1])))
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


def is_setting(name: str) -> bool:
    """Whether an argument of this name changes how work is done, and not what comes of it."""
    return name in _MANNER or bool(_TUNING.search(name))


def _is_unobservable(parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind == "call":
        return _is_report(parsed, node)
    if kind in ("assignment", "augmented_assignment"):
        return _is_bookkeeping(parsed, node)
    if kind in ("keyword_argument", "default_parameter", "typed_default_parameter"):
        return is_setting(parsed.field(node, "name"))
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
    return bool(_MESSAGE.fullmatch(target)) and any(
        node.type == "string" for node in nodes.walk(value)
    )
