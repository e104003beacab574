"""Writing chosen declarations of a file's new version into its old one, with no work in them."""

from collections.abc import Iterator
from itertools import takewhile

from stress_stack.syntax.additions import Versions
from stress_stack.syntax.bodies import body_edit
from stress_stack.syntax.dialect import Definition, Dialect
from stress_stack.syntax.items import Item, Need
from stress_stack.syntax.outline import functions
from stress_stack.syntax.tree import Edit, Parsed, removal, spliced


def insertions(dialect: Dialect, file: Versions) -> Iterator[Edit]:
    if file.is_new:
        yield Edit(0, 0, hollowed(dialect, file, file.new_root))
        return
    for holder, old in file.twins.items():
        anchor = None
        for item in holder.members:
            if item in file.twins:
                anchor = item
            elif item in file.chosen:
                text = hollowed(dialect, file, item)
                if item.is_listed:
                    yield _listed(file, old, anchor, item, text)
                else:
                    yield _placed(file, old, anchor, item, text)


def hollowed(dialect: Dialect, file: Versions, item: Item) -> bytes:
    parsed = file.new
    if item.text:
        return parsed.encode(item.text)
    edits = list(_hollowing(parsed, file, item))
    for function in functions_in(dialect, parsed, item):
        # A destructor that failed would hide the failure that came before it.
        lines = [] if "~" in function.name else dialect.stubs.failing(file.path, parsed, function)
        edits.append(body_edit(dialect, parsed, function, lines))
    inside = (
        Edit(max(e.start, item.start) - item.start, e.end - item.start, e.text) for e in edits
    )
    return spliced(parsed.source[item.start : item.end], inside)


def functions_in(dialect: Dialect, parsed: Parsed, item: Item) -> list[Definition]:
    """Those with something to take out."""
    every = (each for each in functions(dialect, parsed) if _does_work(parsed, each))
    return [each for each in every if item.start <= each.node.start_byte < item.end]


def _does_work(parsed: Parsed, function: Definition) -> bool:
    return "".join(parsed.text(function.body).split()) != "{}"


def _hollowing(parsed: Parsed, file: Versions, item: Item) -> Iterator[Edit]:
    yield from item.hollow
    for member in item.members:
        if member in file.chosen and not member.text:
            yield from _hollowing(parsed, file, member)
            continue
        gone = removal(parsed, member.start, _after_comma(parsed, member))
        if member in file.chosen:
            yield Edit(gone.start, gone.start, parsed.encode(f"{member.text}\n"))
        blank = parsed.newline
        is_spaced = parsed.source.endswith(blank * 2, 0, gone.start) and not member.text
        is_gap = is_spaced and parsed.source.startswith(blank, gone.end)
        yield Edit(gone.start, gone.end + len(blank) * is_gap, b"")


def _placed(file: Versions, holder: Item, anchor: Item | None, item: Item, text: bytes) -> Edit:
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


def _place(file: Versions, holder: Item, anchor: Item | None, item: Item) -> int:
    """After the sibling that it follows in the new version, and after the same `#endif`s."""
    old, new = file.old, file.new
    closing = holder.body.end_byte - 1 if holder.body else len(old.source)
    end = file.twins[anchor].end if anchor else 0
    if item.need is not Need.IMPORT and holder.body is None:
        opening = takewhile(lambda each: each.need in (Need.IMPORT, Need.ALONG), holder.members)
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


def _listed(file: Versions, holder: Item, anchor: Item | None, item: Item, text: bytes) -> Edit:
    old = file.old
    lead = old.newline + file.new.indent(item.start).encode()
    if not file.new.begins_line(item.start):
        lead = b" "
    if anchor is None:
        at = holder.body.start_byte + 1 if holder.body else holder.end
        return Edit(at, at, lead + text + b",")
    # The old comma, if there is one, ends up after the new member.
    at = file.twins[anchor].end
    return Edit(at, at, b"," + lead + text)


def _after_comma(parsed: Parsed, item: Item) -> int:
    after = item.node.next_sibling
    return after.end_byte if item.is_listed and after and after.type == "," else item.end


def _next_line(parsed: Parsed, end: int) -> int:
    return parsed.next_line(max(end - 1, 0))
