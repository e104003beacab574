"""Match a path against a glob, in time that no pattern can make exponential."""

import fnmatch
import re

_PIECE = re.compile(r"(?<![^/])\*{2,}/|\*+|\?|\[[!^]?[^\]/]+\]|[^*?\[]+|\[")


def matches(pattern: str, path: str) -> bool:
    ends = {0}
    for piece in _PIECE.findall(pattern):
        ends = _advance(piece, path, ends)
        if not ends:
            return False
    return len(path) in ends


def matches_or_contains(pattern: str, path: str) -> bool:
    """Whether `pattern` matches `path` or a folder above it. "." stands for every path."""
    if pattern == "." or f"{path}/".startswith(f"{pattern}/"):  # app/[id] may be a plain name.
        return True
    return matches(pattern, path) or matches(f"{pattern}/**", path)


def _advance(piece: str, path: str, starts: set[int]) -> set[int]:
    """Every position at which `piece` can end, having begun at one of `starts`."""
    if piece == "*":
        ends: set[int] = set()
        for at in range(min(starts), len(path) + 1):
            if at in starts or (at - 1 in ends and path[at - 1] != "/"):
                ends.add(at)
        return ends
    if piece.startswith("**"):
        if piece.endswith("/"):
            return starts | {at + 1 for at in range(min(starts), len(path)) if path[at] == "/"}
        return set(range(min(starts), len(path) + 1))
    if piece == "?" or (piece.startswith("[") and piece != "["):
        one = "[!" + piece[2:] if piece.startswith("[^") else piece
        return {
            at + 1
            for at in starts
            if at < len(path) and path[at] != "/" and fnmatch.fnmatchcase(path[at], one)
        }
    return {at + len(piece) for at in starts if path.startswith(piece, at)}
