"""A task's reference as two patches that survive being JSON text."""

import base64
import re
import string
import zlib
from dataclasses import dataclass

from stress_stack.backends.language import language
from stress_stack.domain.files import INLINE_TESTS, Digest, Restore
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.export.checkout import is_utf8
from stress_stack.tasks.export.source import Source

_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_INDEX_LINE = re.compile(rb"^index (\w+)\.\.(\w+).*\n", re.MULTILINE)
_LINE_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()


@dataclass(frozen=True)
class Reference:
    patch: str
    test_patch: str
    """The changes to what the verifier restores. It applies before `patch`, or after."""


def split_reference(source: Source) -> Reference:
    start, solution = source.input, source.solution
    restore = source.request.restore or Restore((), ())
    laid = source.verifier.folder("files").entries
    inline = language(source.record.language).inline
    fix: dict[str, Edit] = {}
    for path in start.differences(solution):
        if path in laid or restore.covers(path):
            continue
        fix[path] = solution.entries.get(path)
        if inline and f"{INLINE_TESTS}/{path}.json" in laid and path in start and path in solution:
            fix[path] = inline.graft(solution[path], start[path])
    fixed = start.edit(fix)
    return Reference(text_diff(start, fixed), text_diff(fixed, solution))


def text_diff(before: Tree, after: Tree) -> str:
    """A file whose hunks are not UTF-8 is given as a binary patch."""
    files = _FILE_START.split(diff(before, after))
    return b"".join(f if is_utf8(f) else _as_binary(before.objects, f) for f in files).decode()


def _as_binary(objects: Objects, patch: bytes) -> bytes:
    index = next(_INDEX_LINE.finditer(patch))
    old, new = (objects.get(Digest(d.decode())) if d.strip(b"0") else b"" for d in index.groups())
    return patch[: index.end()] + b"GIT binary patch\n" + _literal(new) + _literal(old)


def _literal(content: bytes) -> bytes:
    packed, width = zlib.compress(content), len(_LINE_LENGTHS)
    pieces = (packed[at : at + width] for at in range(0, len(packed), width))
    lines = (b"%c%s\n" % (_LINE_LENGTHS[len(p) - 1], base64.b85encode(p, pad=True)) for p in pieces)
    return b"literal %d\n%s\n" % (len(content), b"".join(lines))
