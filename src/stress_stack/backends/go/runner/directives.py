"""Reading go.mod and go.work."""

from __future__ import annotations

import posixpath
import re

_WORD = re.compile(r'//.*|"((?:[^"\\]|\\.)*)"|`([^`]*)`|([()]|(?:(?!//)[^\s()])+)')


def directives(content: bytes, verb: str) -> list[list[str]]:
    """The arguments of each directive with this verb, whether or not it is in a block."""
    found, block = [], ""
    for line in content.decode("utf-8-sig", errors="replace").splitlines():
        words = [word for word in map("".join, _WORD.findall(line)) if word]
        if words[1:] == ["("]:
            block = words[0]
        elif words == [")"]:
            block = ""
        elif words and block == verb:
            found.append(words)
        elif words[:1] == [verb] and not block and words[1:2] not in ([], ["("]):
            found.append(words[1:])
    return found


def directive(content: bytes, verb: str) -> str:
    return next((words[0] for words in directives(content, verb)), "")


def used_folders(work: bytes, folder: str) -> list[str]:
    """The modules of the go.work in `folder`, each from the same place as `folder` is."""
    joined = (posixpath.normpath(posixpath.join(folder, use[0])) for use in directives(work, "use"))
    return ["" if path == "." else path for path in joined]
