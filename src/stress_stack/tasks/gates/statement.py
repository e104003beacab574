"""What the fair and no_leak gates ask of a statement: ours, or a model's rewording of it.

These need no run, and are apart from the other gates so that new wording repeats only them.
"""

import re

from stress_stack.domain.files import Files
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.statement.description import Description
from stress_stack.tasks.statement.sections import JUDGING_HEADING
from stress_stack.tasks.validation_result import Gate

_CODE = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n\1$|(`+)([^\n]+?)(?<!`)\3(?!`)", re.M | re.S)
_LEAST_WORDS = 12
_LEAST_PROSE = 0.5


def fair_statement(description: Description) -> None:
    """Examples can stand in for the description of a small change, but not of a large one."""
    is_large = description.change.policy.needs_scaffold and description.fix.size.label == "large"
    if is_large and description.words < _LEAST_WORDS:
        reason = "it is large, and neither its message nor its docs say what it is for"
        raise Rejected(Gate.FAIR, reason)


def no_leak_in_statement(statement: str, leaks: LeakMatcher, shipped_input: Files) -> None:
    """A line of the fix is no secret if the input has it too."""
    for line in leaks.lines_in(statement):
        if not any(line.encode() in content for content in shipped_input.values()):
            raise Rejected(Gate.NO_LEAK, "the statement would hold a line of the fix", line)


def fair_rewording(original: str, reworded: str) -> None:
    """The original sets as code each name, text and example that the tests were found to need."""
    wanted = dict.fromkeys((block or span).strip() for _, block, _, span in _CODE.findall(original))
    for code in wanted:
        if not re.search(rf"(?<!\w){re.escape(code)}(?!\w)", reworded):
            raise Rejected(Gate.FAIR, "it leaves out what the tests need", code[:200])
    if _prose_words(reworded) < _LEAST_PROSE * _prose_words(original):
        raise Rejected(Gate.FAIR, "it leaves out most of the description")


def no_leak_in_rewording(original: str, reworded: str, leaks: LeakMatcher) -> None:
    if lines := sorted(set(leaks.lines_in(reworded)) - set(leaks.lines_in(original))):
        raise Rejected(Gate.NO_LEAK, "it would hold a line of the fix", lines[0])
    for line in reworded.splitlines():
        new = _CODE.sub(lambda code: "…" if code[0] in original else code[0], line)
        if line not in original and leaks.is_quoted_in(new):
            raise Rejected(Gate.NO_LEAK, "it would quote the fix", line[:200])


def _prose_words(statement: str) -> int:
    body = statement.rpartition(f"\n\n{JUDGING_HEADING}\n")[0]
    return len(_CODE.sub("", body).split())
