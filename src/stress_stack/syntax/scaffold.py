"""Empty declarations that let a change's tests compile before the change is made.

The declarations are copied from the new version of each file into the old one, with the work taken
out of them. `scaffold_selection` chooses which.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol
from stress_stack.syntax.bodies import settled
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.scaffold_items import CopyRule, ScaffoldItem, ScaffoldRules
from stress_stack.syntax.scaffold_selection import FileVersions, ItemSelection, widened
from stress_stack.syntax.tree import Edit, Parsed, removal, spliced


def copy_declarations(
    rules: ScaffoldRules,
    dialect: Dialect,
    before: Files,
    after: Files,
    layout: Layout,
    tests: Sequence[str],
) -> Scaffold:
    """With a back end's `rules` bound to it, this is a `Dialect.scaffold`."""

    def is_source(path: str) -> bool:
        return path.endswith(dialect.suffixes) and layout.role(path) is Role.SOURCE

    sources = {path: before[path] for path in before if is_source(path)}
    tests = [path for path in tests if path in after and path.endswith(dialect.suffixes)]
    paths = sorted({*sources, *filter(is_source, after)}) if tests else []
    changed = [path for path in paths if sources.get(path) != after.get(path) or path in tests]
    files = [FileVersions.of(dialect, rules, path, before, after) for path in changed]
    selection = ItemSelection(
        dialect, rules, files, {path: (before.get(path, b""), after[path]) for path in tests}
    )
    edits: dict[str, list[Edit]] = {file.path: [] for file in files}
    for file in files:
        for old, new in list(widened(dialect, file, selection.asked, sources)):
            selection.keep(file, old, new)
            edits[file.path] += _parameters(file, old, new)
    selection.complete()
    added = {
        item: file.new
        for file in files
        for holder in file.counterparts
        for item in holder.members
        if item in file.chosen
    }
    symbols: list[Symbol] = []
    for file in files:
        if file.chosen:
            edits[file.path] += _insertions(dialect, file)
            symbols += _stubs(dialect, file)
        for new, old in file.counterparts.items():
            if new.public and not old.public and selection.is_wanted(new):
                edits[file.path] += rules.publish(file.old, old)
        edits[file.path] += rules.adapt(file.old, added)
    written = {
        file.path: settled(dialect, file.path, file.old, spliced(file.old.source, edits[file.path]))
        for file in files
        if edits[file.path]
    }
    return Scaffold(written, tuple(symbols))


def _parameters(file: FileVersions, old: ScaffoldItem, new: ScaffoldItem) -> Iterator[Edit]:
    if old.parameters and new.parameters:
        yield Edit(old.parameters.start_byte, old.parameters.end_byte, file.new.raw(new.parameters))


def _stubs(dialect: Dialect, file: FileVersions) -> list[Symbol]:
    leaves = (
        item for item in file.new_root.descendants() if item in file.chosen and not item.members
    )
    found = (
        each for item in leaves if not item.text for each in _functions_in(dialect, file.new, item)
    )
    return list(dict.fromkeys(each.symbol(file.path, file.new) for each in found))


def _insertions(dialect: Dialect, file: FileVersions) -> Iterator[Edit]:
    if file.is_new:
        yield Edit(0, 0, _emptied(dialect, file, file.new_root))
        return
    for holder, old in file.counterparts.items():
        anchor = None
        for item in holder.members:
            if item in file.counterparts:
                anchor = item
            elif item in file.chosen:
                text = _emptied(dialect, file, item)
                if item.is_listed:
                    yield _listed(file, old, anchor, item, text)
                else:
                    yield _placed(file, old, anchor, item, text)


def _emptied(dialect: Dialect, file: FileVersions, item: ScaffoldItem) -> bytes:
    """The text of a new item, with the work taken out of it."""
    parsed = file.new
    if item.text:
        return parsed.encode(item.text)
    edits = list(_emptying(parsed, file, item))
    for function in _functions_in(dialect, parsed, item):
        # A destructor that failed would hide the failure that came before it.
        lines = [] if "~" in function.name else dialect.stubs.failing(file.path, parsed, function)
        edits += function.with_body(parsed, lines, dialect.stubs.step)
    inside = (
        Edit(max(e.start, item.start) - item.start, e.end - item.start, e.text) for e in edits
    )
    return spliced(parsed.source[item.start : item.end], inside)


def _functions_in(dialect: Dialect, parsed: Parsed, item: ScaffoldItem) -> list[Definition]:
    """The functions in an item whose bodies are not empty already."""
    every = (each for each in dialect.functions(parsed) if _does_work(parsed, each))
    return [each for each in every if item.start <= each.node.start_byte < item.end]


def _does_work(parsed: Parsed, function: Definition) -> bool:
    return "".join(parsed.text(function.body).split()) != "{}"


def _emptying(parsed: Parsed, file: FileVersions, item: ScaffoldItem) -> Iterator[Edit]:
    yield from item.emptying
    for member in item.members:
        if member in file.chosen and not member.text:
            yield from _emptying(parsed, file, member)
            continue
        gone = removal(parsed, member.start, _after_comma(parsed, member))
        if member in file.chosen:
            yield Edit(gone.start, gone.start, parsed.encode(f"{member.text}\n"))
        blank = parsed.newline
        is_spaced = parsed.source.endswith(blank * 2, 0, gone.start) and not member.text
        is_gap = is_spaced and parsed.source.startswith(blank, gone.end)
        yield Edit(gone.start, gone.end + len(blank) * is_gap, b"")


def _placed(
    file: FileVersions,
    holder: ScaffoldItem,
    anchor: ScaffoldItem | None,
    item: ScaffoldItem,
    text: bytes,
) -> Edit:
    """The edit that inserts an item on lines of its own, after `anchor`."""
    old, new = file.old, file.new
    at = _place(file, holder, anchor, item)
    lead = new.indent(item.start).encode()
    if not old.begins_line(at):
        return Edit(at, at, old.newline + lead + text + old.newline)
    at, blank = old.line_start(at), old.newline
    is_apart = b"\n" in text and not item.text
    above = blank * (is_apart and not old.source.endswith(blank * 2, 0, at))
    below = blank * (is_apart and bool(old.source[at : old.next_line(at)].strip(b" \t\r\n}")))
    return Edit(at, at, above + lead + text + blank + below)


def _place(
    file: FileVersions, holder: ScaffoldItem, anchor: ScaffoldItem | None, item: ScaffoldItem
) -> int:
    """The offset after the sibling that it follows in the new version, past the same `#endif`s."""
    old, new = file.old, file.new
    closing = holder.body.end_byte - 1 if holder.body else len(old.source)
    end = file.counterparts[anchor].end if anchor else 0
    if item.copy_rule is not CopyRule.IMPORT and holder.body is None:
        opening = takewhile(
            lambda each: each.copy_rule in (CopyRule.IMPORT, CopyRule.ALONG), holder.members
        )
        end = max([end, *(each.end for each in opening)])
    if not end:
        return holder.members[0].start if holder.members else closing
    limit = min([closing, *(member.start for member in holder.members if member.start >= end)])
    at, seen = min(_next_line(old, end), limit), _next_line(new, anchor.end) if anchor else 0
    passed = [line.strip() for line in new.source[seen : item.start].split(b"\n")]
    while (after := old.next_line(at)) <= limit and after > at:
        line = old.source[at:after].strip()
        if line and line not in passed:
            break
        if line:
            passed.remove(line)
        at = after
    return at


def _listed(
    file: FileVersions,
    holder: ScaffoldItem,
    anchor: ScaffoldItem | None,
    item: ScaffoldItem,
    text: bytes,
) -> Edit:
    """The edit that inserts an item into a list with commas, after `anchor`."""
    old = file.old
    lead = old.newline + file.new.indent(item.start).encode()
    if not file.new.begins_line(item.start):
        lead = b" "
    if anchor is None:
        at = holder.body.start_byte + 1 if holder.body else holder.end
        return Edit(at, at, lead + text + b",")
    # The old comma, if there is one, ends up after the new member.
    at = file.counterparts[anchor].end
    return Edit(at, at, b"," + lead + text)


def _after_comma(parsed: Parsed, item: ScaffoldItem) -> int:
    after = item.node.next_sibling
    return after.end_byte if item.is_listed and after and after.type == "," else item.end


def _next_line(parsed: Parsed, end: int) -> int:
    return parsed.next_line(max(end - 1, 0))
