"""Write a value as YAML, on one line or as a block."""

import re
from dataclasses import dataclass

_NEEDS_QUOTES = re.compile(r"^[\s\-?:,\[\]{}#&*!|>'\"%@`]|[\s:]$|:\s|\s#|^(~|null|Null|NULL|)$")
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}


@dataclass(frozen=True)
class Indentation:
    """How much deeper than its key a file puts a mapping, and a list's dashes."""

    step: int = 2
    dash: int = 2

    def block(self, value: object, column: int) -> list[str]:
        pad, lines = " " * column, []
        if isinstance(value, list):
            for item in value:
                nested = isinstance(item, dict) and item
                first, *rest = self.block(item, column + 2) if nested else [inline(item)]
                lines += [f"{pad}- {first.lstrip(' ')}", *rest]
        elif isinstance(value, dict):
            for name, held in value.items():
                if spans_lines(held):
                    depth = self.dash if isinstance(held, list) else self.step
                    lines += [f"{pad}{inline(name)}:", *self.block(held, column + depth)]
                else:
                    lines.append(f"{pad}{inline(name)}: {inline(held)}")
        return lines


def spans_lines(value: object) -> bool:
    """Whether a value reads better as a block than on its key's line."""
    if isinstance(value, list):
        return any(isinstance(item, dict) or " " in str(item) for item in value)
    return isinstance(value, dict) and bool(value)


def inline(value: object, *, in_flow: bool = False) -> str:
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, in_flow=True) for item in value)}]"
    if isinstance(value, dict):
        pairs = (
            f"{inline(name, in_flow=True)}: {inline(held, in_flow=True)}"
            for name, held in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    text = as_text(value)
    if not text.isprintable():
        return f'"{"".join(map(_escape, text))}"'
    if _NEEDS_QUOTES.search(text) or (in_flow and re.search(r"[,\[\]{}?:]", text)):
        return "'" + text.replace("'", "''") + "'"
    return text


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    return character if character.isprintable() else f"\\U{ord(character):08x}"
