"""Wording that messages share: counts, lists, quoted values and suggestions."""

from collections.abc import Iterable
from difflib import get_close_matches


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], most: int = 3) -> str:
    names = list(items)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def printable(text: str) -> str:
    """Spells out control characters, which could steer a terminal and which XML can't hold."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


_MAX_QUOTED = 60


def quote(text: str) -> str:
    """Show a given value on one line, with its invisible characters spelt out."""
    short = text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in short) + '"'


def did_you_mean(given: str, valid: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence with the nearest valid name. If none is near: `otherwise`, or else all of them."""
    names = list(valid)
    if close := nearest(given, names):
        return f'Did you mean "{close}"?'
    return f"Choose from: {', '.join(names)}." if otherwise is None else otherwise


def nearest(given: str, valid: Iterable[str]) -> str | None:
    """The valid name that is most like `given`, ignoring case, if any is close."""
    names = {name.lower(): name for name in valid}
    close = get_close_matches(given.lower(), names, n=1)
    return names[close[0]] if close else None
