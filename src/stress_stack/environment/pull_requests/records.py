"""Pull requests and their issues: as a source reports them, and cleaned as the stages get them."""

import re
from dataclasses import dataclass

# GitHub's own limit on a description.
MOST_CHARACTERS = 65_536
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)[^\n]*|\Z)|`[^`\n]+`"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_TARGET = r"(?:\([^)\n]{0,2000}\)|\[[^]\n]{0,200}\])"
_IMAGE = rf"!\[[^]\n]{{0,500}}\]{_TARGET}"
_NOISE = (
    _COMMENT,
    rf"\[{_IMAGE}\]{_TARGET}|{_IMAGE}",
    r"<img\b[^>]{0,2000}>",
    r"^https://\S{1,100}/(?:user-attachments/)?assets/\S+[ \t]*$",
    r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+\[[ xX]?\](?!\()[^\n]*(?:\n[ \t]+[^\s`~][^\n]*)*\n?",
    r"^_No response_[ \t]*$",
)
_CODE_OR_NOISE = re.compile(rf"(?P<code>{_CODE})|{'|'.join(_NOISE)}", re.MULTILINE | re.DOTALL)
_CODE_OR_COMMENT = re.compile(rf"{_CODE}|{_COMMENT}", re.MULTILINE | re.DOTALL)
_CODE_OR_GAP = re.compile(rf"(?P<code>{_CODE})|\n(?:[ \t]*\n){{2,}}", re.MULTILINE | re.DOTALL)
_CODE_OR_EMPTY_SECTION = re.compile(
    rf"(?P<code>{_CODE})|^(?P<level>#{{1,6}}) [^\n]*(?=\s*\Z|\n\s*^(?!(?P=level)#)#{{1,6}} )",
    re.MULTILINE | re.DOTALL,
)
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+(?:issue[ \t]+)?"
    r"(?:(?P<slug>[\w.-]+/[\w.-]+)?#|GH-|https?://[^/\s]+/(?P<linked>[\w.-]+/[\w.-]+)/issues/)"
    r"(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    issues: tuple[Issue, ...]
    """Those that it closes, if they were opened before the fix was written."""


@dataclass(frozen=True)
class IssueRecord:
    number: int
    title: str
    body: str
    opened: int | None
    """In seconds since the epoch, as every time in this package is."""


@dataclass(frozen=True)
class BranchCommit:
    subject: str
    authored: int | None


@dataclass(frozen=True)
class PullRecord:
    number: int
    title: str
    body: str
    commit: str
    """What merging it put at the tip of the base branch: an id, or the start of one."""
    opened: int | None
    branch: tuple[BranchCommit, ...] | None = None
    """Its own commits, oldest first; None if they are not known."""
    issues: tuple[IssueRecord, ...] = ()


def cleaned(text: str) -> str:
    """The text without what a template adds: comments, checklists, images and the headings that
    those leave empty. Code stays as it is.
    """
    text = _normal(text)
    for pattern, gap in (
        (_CODE_OR_NOISE, ""),
        (_CODE_OR_EMPTY_SECTION, ""),
        (_CODE_OR_GAP, "\n\n"),
    ):
        text = _outside_code(pattern, gap, text)
    return text.lstrip("\n").rstrip()


def closed_issues(text: str, slug: str | None) -> list[int]:
    """The issues of the repository `slug` that the text closes, by GitHub's keywords."""
    numbers = []
    for found in _CLOSING.finditer(_CODE_OR_COMMENT.sub(" ", _normal(text))):
        named = found["slug"] or found["linked"]
        if named is None or named.lower() == (slug or "").lower():
            numbers.append(int(found["number"]))
    return list(dict.fromkeys(numbers))


def _outside_code(pattern: re.Pattern[str], replacement: str, text: str) -> str:
    return pattern.sub(lambda found: found["code"] or replacement, text)


def _normal(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text[:MOST_CHARACTERS])
    return text.encode(errors="replace").decode()
