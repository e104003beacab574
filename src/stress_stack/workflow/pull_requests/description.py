"""Writing our marked sections of a pull request's description, and quoting text in Markdown."""

import re

from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError

MOST_CHARACTERS = 65_536
_MARK = re.compile(r"<!-- (/?stress-stack:)")


def with_section(body: str | None, name: str, content: str) -> str:
    """Replace the section, or add it at the end. Every other character stays."""
    body = body or ""
    start, end = f"<!-- stress-stack:{name} -->", f"<!-- /stress-stack:{name} -->"
    content = _MARK.sub(r"<!--  \1", Redactor.of_user().text(content).strip())
    section = f"{start}\n\n{content}\n\n{end}"
    # The match begins at the last start mark before an end mark. Otherwise a section whose end mark
    # was deleted would swallow the text after it.
    own = re.search(rf"(?ms)^{start}(?:(?!^{start}).)*?^{end}", body)
    if own:
        body = body[: own.start()] + section + body[own.end() :]
    else:
        body = f"{body}\n\n{section}" if body else section
    if len(body) > MOST_CHARACTERS:
        raise InputError(
            f"The description would have {len(body):,} characters, "
            f"and GitHub takes {MOST_CHARACTERS:,}.",
            f"Shorten its {name} section.",
        )
    return body


def code(text: str) -> str:
    """One line that can neither mention anyone nor be read as markup."""
    ticks = _ticks(text, 1)
    return f"{ticks} {' '.join(text.split())} {ticks}"


def fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text.strip('\n')}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])
