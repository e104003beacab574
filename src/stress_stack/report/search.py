"""Which tasks a search finds. static/report.js has the same rules, for the page with no server."""

import re
import unicodedata
from collections.abc import Callable

from stress_stack.tasks.task import IndexEntry

# A commit is named by its start. Its middle would hold short words such as "add" by chance.
_COMMIT = re.compile("[0-9a-f]{4,}")


def words_of(query: str) -> list[str]:
    return _folded(query).split()


def is_found(entry: IndexEntry, title: Callable[[], str], words: list[str]) -> bool:
    """The title is in a file of its own, so it is read only if the rest does not settle it."""
    listed = f"{entry.id} {entry.module} {entry.source} {entry.difficulty} {origin_of(entry)}"
    text, commit = _folded(listed), entry.provenance.commit
    missing = [
        word
        for word in words
        if word not in text and not (_COMMIT.fullmatch(word) and commit.startswith(word))
    ]
    text = _folded(title()) if missing else ""
    return all(word in text for word in missing)


def origin_of(entry: IndexEntry) -> str:
    """What a task is found by, besides its commit and what its row shows."""
    origin = entry.provenance
    pull_request = f"#{origin.pull_request}" if origin.pull_request else None
    return " ".join(filter(None, (origin.symbol, pull_request)))


def _folded(text: str) -> str:
    """An id has hyphens where a name has underscores, and a title's backticks are not shown."""
    return unicodedata.normalize("NFKC", text).lower().replace("_", "-").replace("`", "")
