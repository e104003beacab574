"""The rewrite stage: a role's wording of each statement, kept only if it is fair and no leak."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stress_stack.backends.language import language
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.models import Models, Voice, priced
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.tasks.campaign import Validated
from stress_stack.tasks.validation.verdict import Gate, Rejection

if TYPE_CHECKING:
    from stress_stack.agents.models.client import ModelClient

_CLOSING = "\n\n## How it is judged\n"
_CODE = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n\1$|(`+)([^\n]+?)(?<!`)\3(?!`)", re.M | re.S)
_LEAST_PROSE = 0.5
# It is never shown the solution, so it can leak only what it guesses.
_BRIEF = """\
Rewrite this task as a clear, self-contained issue in Markdown, starting with a # title.
Say what is wanted, and never how to do it. Leave out no requirement, and add none.
Keep every code block, and everything in backticks, exactly as it is. Add no code of your own.
Reply with the issue alone."""


@dataclass(frozen=True)
class Wording:
    model: str
    statement: str


@dataclass(frozen=True)
class Rewritten:
    kept: dict[str, Wording]
    """By task, as is `refused`."""
    refused: dict[str, Rejection]
    summary: str
    trouble: str = ""


@dataclass(frozen=True)
class Rewrite(Step[Rewritten]):
    kind = "rewrite"

    tasks: tuple[Validated, ...]
    voice: Voice = field(metadata=named("stages.rewrite"))
    models: Models = field(metadata=NOT_KEYED)

    def is_final(self, result: Rewritten) -> bool:
        return not result.trouble

    def run(self, context: Context) -> Rewritten:
        answers = self.models.ask_each(context, self.voice, self.tasks, _reworded)
        kept, refused = {}, {}
        for task, wording in answers.given:
            statement, name = wording.statement, task.candidate.id
            fault = _leak(context.objects, task, statement) or _unfairness(task, statement)
            if fault:
                refused[name] = fault
            else:
                kept[name] = wording
        summary = f"{len(kept)} of {counted(len(self.tasks), 'statement')} rewritten"
        summary += f"; the gates refused {len(refused)}" if refused else ""
        return Rewritten(kept, refused, priced(summary, answers.usage), answers.trouble)


def _reworded(client: "ModelClient", model: str, task: Validated) -> Wording:
    """How the task is judged stays in our own words."""
    from stress_stack.agents.models.messages import system, user
    from stress_stack.tasks.statement.markdown import printable

    body, heading, closing = task.proof.statement.rpartition(_CLOSING)
    text = printable(client.complete(model, [system(_BRIEF), user(body)]).text).strip()
    fenced = re.fullmatch(r"(`{3,})(?:markdown|md)\n(.*)\n\1", text, re.DOTALL)
    return Wording(model, f"{fenced[2] if fenced else text}{heading}{closing}")


def _unfairness(task: Validated, statement: str) -> Rejection | None:
    """The draft sets as code each name, text and example that `fair` found the tests to need."""
    draft = task.proof.statement
    wanted = dict.fromkeys((block or span).strip() for _, block, _, span in _CODE.findall(draft))
    for code in wanted:
        if not re.search(rf"(?<!\w){re.escape(code)}(?!\w)", statement):
            return Rejection(Gate.FAIR, "it leaves out what the tests need", code[:200])
    before, after = (_words(text.rpartition(_CLOSING)[0]) for text in (draft, statement))
    if after < _LEAST_PROSE * before:
        return Rejection(Gate.FAIR, "it leaves out most of the description")
    return None


def _leak(objects: Objects, task: Validated, statement: str) -> Rejection | None:
    from stress_stack.tasks.answer import Answer
    from stress_stack.tasks.fix import Fix

    start, change = Tree(objects, task.proof.input), task.candidate.change
    own, solution = language(task.candidate.language), Tree(objects, change.solution)
    answer = Answer(Fix.between(own.syntax, start, solution, change.layout, own.inline))
    draft = task.proof.statement
    if lines := sorted(set(answer.lines_in(statement)) - set(answer.lines_in(draft))):
        return Rejection(Gate.NO_LEAK, "it would hold a line of the fix", lines[0])
    for line in statement.splitlines():
        if line not in draft and answer.is_quoted_in(_without_old_code(line, draft)):
            return Rejection(Gate.NO_LEAK, "it would quote the fix", line[:200])
    return None


def _without_old_code(line: str, draft: str) -> str:
    return _CODE.sub(lambda found: "…" if found[0] in draft else found[0], line)


def _words(text: str) -> int:
    return len(_CODE.sub("", text).split())
