"""How tests are written in a language."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from stress_stack.syntax.tree import Parsed


@dataclass(frozen=True, eq=False)
class Habits:
    blocks: frozenset[str] = frozenset()
    """Node types, as are the other sets. A block's parts are statements."""
    loops: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    """They hold tests and declarations, and no statements."""
    lists: frozenset[str] = frozenset()
    """Literals whose parts may be the rows of a table."""
    inside: Callable[[Parsed, Node], Node | None] = field(default=lambda parsed, node: None)
    """The body of a test or a group of them, if it can be shown without its header."""
    declared: Callable[[Parsed, Node], Iterable[str]] = field(default=lambda parsed, node: ())
    """The names that a statement declares for the code around it."""
    imports: Callable[[Parsed, Node, set[str]], Iterable[str]] = field(
        default=lambda parsed, node, names: ()
    )
    """What code with these names needs of one import statement."""
    is_support: Callable[[Parsed, Node], bool] = field(default=lambda parsed, node: True)
    """Whether a declaration is there for the tests, and so is not the code that they test."""
    check: str = "(?!)"
    """A pattern for what else fails a test, beside a call with a name such as `assert_equal`."""
    lends: str = "(?!)"
    """A pattern for what is written before a variable that a call may change."""
    whole: str = "(?!)"
    """A pattern for a test that makes no sense in part."""
    hook: str = "(?!)"
    """A pattern for the start of a statement that prepares the tests beside it."""
    remark: Callable[[Parsed, Node], str] = field(default=lambda parsed, test: "")
    """A comment that says what a test demands outside its statements."""
