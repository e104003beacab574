"""What the test runner must know of a Java file, read from its text with no parser."""

from __future__ import annotations

import re
from pathlib import Path

_WORD = r"[\w$\x80-\xff]+"
_COMMENT_OR_TEXT = re.compile(
    r'//[^\n]*|/\*.*?\*/|"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'',
    re.DOTALL,
)
_TYPE = re.compile(rf"(?<![\w$.])(?:class|interface|enum|record)\s+({_WORD})")
_SIGNATURE_END = re.compile(r"\)\s*(?:throws\s[\w\s.,$]+)?$")


class Outline:
    def __init__(self, path: Path) -> None:
        self.content = path.read_bytes()
        # A literal keeps its value but loses its brackets, and a comment keeps only its lines.
        self._code = _COMMENT_OR_TEXT.sub(_masked, self.content.decode("latin-1"))
        self.words = set(re.findall(_WORD, self._code))
        self.types = {path.stem.encode().decode("latin-1")}
        """The names of its top-level types."""
        self.interface = " ".join("".join(self._without_bodies()).split())
        """All that the compiling of another file can depend on."""
        package = re.search(r"\bpackage\s+([^;\s]+)\s*;", self._code)
        folder = f"{package[1].replace('.', '/')}/" if package else ""
        self.classes = {(folder + name).encode("latin-1").decode() for name in self.types}
        """The paths of those types' class files, without `.class`."""

    def line_of(self, nested: list[str], method: str) -> int:
        """The line that declares a test method in these nested classes; 0 if it is inherited."""
        at = 0
        for name in nested:
            found = re.compile(rf"\bclass\s+{re.escape(name)}\b").search(self._code, at)
            at = found.end() if found else at
        name, _, parameters = method.encode().decode("latin-1").partition("(")
        opening = r"\((?!\s*\))" if parameters else r"\(\s*\)"
        declaration = rf"(?:\bvoid|(?<!-)>)\s+({re.escape(name)})\s*{opening}"
        found = re.compile(declaration).search(self._code, at)
        return self._code.count("\n", 0, found.start(1)) + 1 if found else 0

    def _without_bodies(self) -> list[str]:
        """It also finds `types`."""
        code, kept = self._code, []
        copied = header = parentheses = depth = 0
        body_depth = None
        for sign in re.finditer(r"[(){};]", code):
            parentheses += (sign[0] == "(") - (sign[0] == ")")
            if parentheses or sign[0] in "()":
                continue
            if sign[0] == "{" and body_depth is None:
                text = code[header : sign.start()]
                if declared := _TYPE.search(text):
                    self.types.update([declared[1]] if depth == 0 else [])
                elif _SIGNATURE_END.search(text):
                    body_depth = depth
                    kept.append(code[copied : sign.end()])
            depth += (sign[0] == "{") - (sign[0] == "}")
            if sign[0] == "}" and depth == body_depth:
                body_depth, copied = None, sign.start()
            header = sign.end()
        return [*kept, code[copied:]]


def _masked(found: re.Match[str]) -> str:
    text = found[0]
    return (" " if text[0] == "/" else f'"{text.encode().hex()}"') + "\n" * text.count("\n")
