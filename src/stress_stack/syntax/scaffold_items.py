"""A file as a tree of declarations, any of which can be copied into an older version of it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import PurePosixPath

from tree_sitter import Node

from stress_stack.syntax.definitions import comments_above
from stress_stack.syntax.tree import Edit, Parsed


class CopyRule(Enum):
    """When a new item is copied."""

    NAMED = auto()  # the tests name it, or something else that is copied does
    ASKED = auto()  # the tests name it
    IMPORT = auto()  # something that is copied into its own file names it
    ALONG = auto()  # what holds it is new, and is copied
    GROUP = auto()  # one of its members is copied


@dataclass(frozen=True, eq=False)
class ScaffoldItem:
    """A declaration, an import, or a group of them."""

    key: str
    """The same in both versions, and unique among its siblings."""
    node: Node
    start: int
    """Where it begins, with its documentation and attributes."""
    end: int
    names: frozenset[str] = frozenset()
    """The names under which code can ask for it."""
    copy_rule: CopyRule = CopyRule.NAMED
    public: bool = True
    members: tuple["ScaffoldItem", ...] = ()
    body: Node | None = None
    """The brackets around its members."""
    owner: str = ""
    """The type that it belongs to, wherever that is written."""
    follows: bool = False
    """Whether it is copied with its owner or its holder, when that is new, though nothing names
    it."""
    is_type: bool = False
    identity: str = ""
    """For what may be declared only once among several files: a key that stays when it moves."""
    implies: frozenset[str] = frozenset()
    """The identities of what the compiler derives from it."""
    text: str = ""
    """If it is one name out of a list, such as an import: the statement to write for it alone."""
    mentions: frozenset[str] = frozenset()
    """The names that it needs, beside those in its code. If it has `text`, these are all."""
    emptying: tuple[Edit, ...] = ()
    """The edits that take the work out of it, apart from those to the bodies of functions."""
    is_listed: bool = False
    """Whether commas separate it from its siblings."""
    parameters: Node | None = None
    """Its list of parameters, if it is a function."""

    def descendants(self) -> Iterator["ScaffoldItem"]:
        for member in self.members:
            yield member
            yield from member.descendants()


@dataclass(frozen=True)
class ScaffoldRules:
    """What `scaffold.copy_declarations` must be told about a language."""

    read: Callable[[str, Parsed], Iterable[ScaffoldItem]]
    """The items of a file, given its path."""
    reaches: Callable[[str, bytes, str], bool]
    """Whether a test file, given by path and text, can use what is private to a source file."""
    publish: Callable[[Parsed, ScaffoldItem], Iterable[Edit]] = field(
        default=lambda parsed, item: ()
    )
    """The edits that make a private item public."""
    adapt: Callable[[Parsed, Mapping[ScaffoldItem, Parsed]], Iterable[Edit]] = field(
        default=lambda old, added: ()
    )
    """The edits that keep an old file compiling, given the items that were added to any file."""
    creates_all: bool = False
    """Whether build files list the sources, so that every new one must exist."""


def item_span(parsed: Parsed, node: Node, first: int | None = None) -> tuple[int, int]:
    """The offsets from the comments above a declaration to its closing semicolon."""
    start = node.start_byte if first is None else first
    above = comments_above(parsed, start)
    after = node.next_sibling
    end = after.end_byte if after is not None and after.type == ";" else node.end_byte
    while parsed.source[end - 1 : end].isspace() or end > len(parsed.source):
        end -= 1
    return (above[0][0] if above else start), end


def file_name(path: str, folders: Collection[str] = ("mod", "index")) -> str:
    """A name that stands for a whole file, in `names` and `mentions`."""
    place = PurePosixPath(path)
    stem = place.name.partition(".")[0]
    return f"/{place.parent.name if stem in folders else stem}"
