"""Cleaning a commit message or an issue of chores, and of what points at the fix."""

import re
from collections.abc import Callable

_MOST_CHARACTERS = 4000
# A title says something if it has this many informative words.
_CLEAR_TITLE = 2
_MERGE_LINE = re.compile(
    r"^Merged? (pull request|PR|branch|remote|in |commit|request|!?#?\d+).*$"
    r"|^(Resolved?|Fix(ed)?) (merge )?conflicts?( (from|with) (main|master|upstream))?\.?$"
    r"|^\* [\w/.-]+:( \(\d+ commits\))?$",
    re.M,
)
_CATCHING_UP = re.compile(
    r"Merge (remote-tracking )?(branch )?'?(\w+/)?"
    r"(main|master|trunk|develop|stable|[\d.]+\.x)\b(?![-/])"
    r"|Merge tag ",
    re.IGNORECASE,
)
_TRAILER = re.compile(
    r"^\s*((\w+-)+(by|id|on|to|url|from)|see merge request|cc|refs?|conflicts)\b\s*[:#!].*$"
    r"|^\s*\(cherry picked from.*$|^\s*This reverts commit.*$|^#\s*(Conflicts:|\t).*$|^-{4,}\s*$",
    re.IGNORECASE | re.MULTILINE,
)
# What its author left for later is not asked of a solver.
_REMINDER = re.compile(r"^[ \t*-]*(TODO|FIXME|XXX):.*$", re.MULTILINE)
_POINTER = (
    r"(?:https?://[^\s)>\]]*(?:github|gitlab|bitbucket|codeberg|/commit|/pull|/issues|/merge_)"
    r"[^\s)>\]]*"
    r"|(?:[\w.-]+/[\w.-]+|(?-i:\b[a-z][a-z-]*)(?=#))?(?<![&'\"])[#!]\d+\b"
    r"|\b(?:gh|pr|mr|issue|pull request|bug|ticket)[- ]?#?\d+\b"
    r"|:(?:issue|pr|pull|user|ghuser):`[^`]*`"
    r"|(?<![\w'\"#])(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,40}(?![\w'\"]))"
)
_LEAD_IN = (
    r"(?:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|see(?: also)?|refs?|re|per|from|in|for|by|of|"
    r"addresses|introduced|reported|related to|commit|issue|pull request|pr)\b:?[ \t]*){0,3}"
)
_POINTERS = re.compile(
    rf"[,;]?[ \t]*{_LEAD_IN}\[?{_POINTER}\]?(?:[ \t]*(?:,|and|&)?[ \t]*{_POINTER})*", re.IGNORECASE
)
_ADDRESS = re.compile(
    r"<[\w.+-]+@[\w.-]+>|,? ?\b(thanks( to)?,?|(review(ed)? )?by) \[?@[\w-]+\]?|^\[@?[\w#-]+\]:.*$",
    re.IGNORECASE | re.MULTILINE,
)
_TYPE_PREFIX = re.compile(r"^(fix|feat|bug|enh|chore|refactor|perf|maint)(\([^)]*\))?!?:\s*", re.I)
_FENCED = re.compile(r"^[ \t]*(```).*?(^[ \t]*\1[^\n]*|\Z)", re.MULTILINE | re.DOTALL)
_DIFF = re.compile(r"^(diff --git |@@ -\d|\+\+\+ [ab/]|--- [ab/])", re.MULTILINE)
_CHORES = re.compile(
    r"(?<![\w.`])(tests?|testing|coverage|covered|changelog|changes\.\w+|docs?|docstrings?|"
    r"documentation|readme|lint\w*|flake8|pep8|mypy|typos?|review|feedback|"
    r"(start|release|bump)( version)?( to)? v?\d[\w.]*|"
    r"suggestions?|pre-commit|ci|tox|rtd|"
    r"travis|clean ?up|refactor\w*)(?![\w(`])",
    re.IGNORECASE,
)
# Tests went from failing to passing, so a title that speaks only of tidying would mislead.
_TIDYING = re.compile(
    r"(and )?(refactor|clean|simplif|tidy|reorgani[sz]|restructur)", re.IGNORECASE
)
_ATTEMPT = re.compile(
    r"\b(wip|oops|first (cut|pass|stab)|(work|experiment)ing (on|with)|trying|see if|sketch out)\b"
    r"|^(revert|fixup!|squash!|address(ed|ing)?\b.*\b(review|comments))",
    re.IGNORECASE,
)
_FILLER = frozenset(
    """a add added adding adds also an and another bug bugfix bugs case change changed changes code
    few fix fixed fixes fixing fixup for hotfix in issue issues it little minor misc more of on oops
    patch problem quick small some stuff test tests the thing things this to tweak tweaks update
    updated updates wip with work""".split()  # noqa: SIM905
)


def pull_request(message: str) -> int | None:
    """The number that a forge wrote into the subject."""
    subject = message.partition("\n")[0]
    found = re.search(r"^Merge pull request #(\d{1,9})\b|\(#(\d{1,9})\)\s*$", subject)
    return int(found[1] or found[2]) if found else None


def without_pointers(text: str) -> str:
    """No hash, ticket number, link to a forge or address."""
    bare = _ADDRESS.sub("", _POINTERS.sub("", text))
    if bare == text:
        return text
    bare = re.sub(r"^\[[^\]\n]*\]\(\)$", "", bare, flags=re.MULTILINE)
    bare = re.sub(r"\[([^\]\n]*)\]\(\)", r"\1", bare)
    bare = re.sub(r"[ \t]*(?<!\w)(\((?:[ \t,.]|\(\))*\)|\[[ \t,.]*\])", "", bare)
    bare = re.sub(r"(?<=[^.][.!?])\.(?=\s|$)", "", bare)
    return re.sub(r"^[ \t]*[.,:;*-]+[ \t]*$|^[.,:;][ \t]+", "", bare, flags=re.MULTILINE)


def summarise(message: str) -> list[str]:
    """A title ("" if the author's says nothing), and then the paragraphs that bear on behaviour."""
    text = message.replace("\r\n", "\n")[: 2 * _MOST_CHARACTERS]
    parts = [part if _is_fenced(part) else _tidy(part) for part in paragraphs(text)]
    first, *rest = [part for part in parts if part.strip()] or [""]
    title, _, more = ("", "", first) if _is_fenced(first) else first.strip().partition("\n")
    title = _TYPE_PREFIX.sub("", title.lstrip("#*- "))
    clauses = re.split(r"(?<=[,;.]) +(?![^(\[]*[)\]])", title)
    kept = [c for c in clauses if not _is_chore(c, least=4) and not _TIDYING.match(c)]
    title = " ".join(kept).rstrip(",;. ").removeprefix("and ")
    seen, body, size = {_gist(title), ""}, [], 0
    for part in (more, *rest):
        if _gist(part) not in seen and not _is_chore(part, least=8):
            seen.add(_gist(part))
            if (size := size + len(part)) <= _MOST_CHARACTERS:
                body.append(part.strip("\n").rstrip())
    if informative_words(title) >= _CLEAR_TITLE:
        return [title, *body]
    # In a merge, the next commit's subject may say more.
    is_subject = body and "\n" not in body[0] and informative_words(body[0]) >= _CLEAR_TITLE
    return [body[0].lstrip("#*- ").rstrip("."), *body[1:]] if is_subject else ["", *body]


def is_catching_up(message: str) -> bool:
    """Whether it is that of a merge which only brings a branch up to date."""
    return _CATCHING_UP.match(message) is not None


def is_unfinished(title: str) -> bool:
    """Whether it tells of an attempt on the way to a change, and not of the change."""
    return _ATTEMPT.search(title) is not None


def informative_words(text: str) -> int:
    """How many distinct words it has, less those such as "fix" that any message might."""
    return len(set(re.findall(r"[^\W\d]\w+", text.lower())) - _FILLER)


def paragraphs(text: str) -> list[str]:
    """A fenced block is one paragraph, blank lines and all."""
    found, at = [], 0
    for fenced in _FENCED.finditer(text):
        closing = "" if fenced[2] else f"\n{fenced[1]}"
        found += [*re.split(r"\n\s*\n", text[at : fenced.start()]), fenced[0] + closing]
        at = fenced.end()
    found += re.split(r"\n\s*\n", text[at:])
    return [part.strip("\n") for part in found if part.strip()]


def without_code(text: str, quotes_fix: Callable[[str], bool]) -> str:
    """Drop each block, and each sentence, that quotes the fix."""
    kept = []
    for paragraph in paragraphs(text):
        if _DIFF.search(paragraph):
            continue
        if quotes_fix(paragraph) and not _is_fenced(paragraph):
            sentences = re.split(r"(?<=[.!?:])\s+|\n(?=\s)", paragraph)
            paragraph = " ".join(s.strip() for s in sentences if not quotes_fix(s))
        if paragraph.strip() and not quotes_fix(paragraph):
            kept.append(paragraph)
    return "\n\n".join(kept)


def _tidy(paragraph: str) -> str:
    for noise in (_MERGE_LINE, _TRAILER, _REMINDER):
        paragraph = noise.sub("", paragraph)
    return without_pointers(paragraph)


def _is_fenced(paragraph: str) -> bool:
    return bool(_FENCED.match(paragraph))


def _gist(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _is_chore(text: str, least: int) -> bool:
    """A remark on tests, docs or tooling with fewer than `least` other words, or an empty one."""
    if _is_fenced(text):
        return False
    rest = _CHORES.sub("", text)
    return informative_words(rest) < (1 if rest == text else least)
