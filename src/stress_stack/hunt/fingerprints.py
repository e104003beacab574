"""Decide which bug a failure belongs to, so that one cause gets one ticket.

A failure with a site, such as a top frame, is identified by that. One without, such as a silent
difference, is identified by its marks: the signs and keywords that its reduced input still has.
"""

import re
from collections.abc import Iterator, Sequence

from stress_stack.hunt.failure import HuntInput, InputFailure, InputFailureKind, short_hash
from stress_stack.hunt.state import Bug, CauseEvidence

_MARKS = re.compile(
    r"(?P<code>\\[uUx][0-9A-Fa-f]+)|(?P<escape>\\.)|(?P<long>[0-9]{5,})|(?<=[0-9])(?P<letter>[A-Za-z])"
    r"|(?P<word>[A-Za-z]{3,})|(?P<foreign>[^\x00-\x7f])|(?P<sign>[\t\n\r -/:-@\[-`{-~])"
    r"|(?P<control>[\x00-\x1f\x7f])",
    re.DOTALL,
)


def marks(case: HuntInput) -> frozenset[str]:
    """Its signs, keywords and sorts of character. Short names and numbers don't count."""
    texts = (data.decode(errors="replace") for data in case.files.values())
    return frozenset(mark for text in texts for mark in _marks(text))


def cause_of(failure: InputFailure, reduced: HuntInput, trace: str) -> CauseEvidence:
    # A hang leaves no trace, but shows the function that it loops in.
    path = failure.hint if failure.kind is InputFailureKind.HANG else trace
    return CauseEvidence(tuple(sorted(marks(reduced))), path, failure.hint)


def fingerprint(failure: InputFailure, cause: CauseEvidence) -> str:
    return failure.signature if failure.site else short_hash(failure.signature, *cause.marks)


def same_bug(bugs: Sequence[Bug], failure: InputFailure, cause: CauseEvidence) -> Bug | None:
    """The known bug that a reduced input shows, if any."""
    for bug in bugs:
        is_near = failure.site or any(_are_one_cause(known, cause) for known in bug.causes)
        if is_near and bug.has(failure.signature):
            return bug
    if failure.kind not in (InputFailureKind.REFUSED, InputFailureKind.DIFFERENCE):
        return None
    # After one mistake a parser may complain at many different sites, so only marks count here.
    akin = (b for b in bugs if (b.failure.kind, b.failure.what) == (failure.kind, failure.what))
    return next((b for b in akin if any(c.marks == cause.marks != () for c in b.causes)), None)


def likely_bug(bugs: Sequence[Bug], failure: InputFailure, case: HuntInput) -> Bug | None:
    """A guess for an input that is not reduced. With no site, it may hold a new bug too."""
    alike = [bug for bug in bugs if bug.has(failure.signature)]
    if failure.site:
        return next(iter(alike), None)
    held = marks(case) if alike else frozenset()
    fitting = [
        (len(cause.marks), number)
        for number, bug in enumerate(alike)
        for cause in bug.causes
        if cause.hint == failure.hint and (held >= set(cause.marks) or _is_loop(cause))
    ]
    return alike[max(fitting)[1]] if fitting else None


def _are_one_cause(one: CauseEvidence, other: CauseEvidence) -> bool:
    ours, theirs = set(one.marks), set(other.marks)
    is_near = ours < theirs or theirs < ours or bool(one.trace and one.trace == other.trace)
    return ours == theirs or (is_near and one.hint == other.hint)


def _is_loop(cause: CauseEvidence) -> bool:
    return bool(cause.trace) and cause.trace == cause.hint


def _marks(text: str) -> Iterator[str]:
    for found in _MARKS.finditer(text):
        if found.lastgroup not in ("letter", "word", "sign"):
            yield f"<{found.lastgroup}>"
        elif found.lastgroup != "word" or len(set(found[0])) > 1:
            yield found[0].lower().replace("'", '"')
